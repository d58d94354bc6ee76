#pragma once

#include <span>
#include <vector>

#include "base/index.hpp"

namespace logitcore {

// A value and its index in the unsorted input.
struct IndexedValue {
  double value;
  Index index;
};

// Ascending sorts in linear time, whatever the distribution. They need a second copy of the input.
void radix_sort(std::span<double> values);
std::vector<IndexedValue> sort_with_indices(std::span<const double> values);

// Calls `visit` with each run of equal values in `sorted`.
void for_each_tie(std::span<const IndexedValue> sorted, auto visit) {
  for (auto first = sorted.begin(); first != sorted.end();) {
    auto last = first + 1;
    while (last != sorted.end() && last->value == first->value) ++last;
    visit(std::span(first, last));
    first = last;
  }
}

}  // namespace logitcore
