#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "base/index.hpp"

namespace logitcore {

// Row indices, sorted by group. The rows of one group keep their order.
class GroupIndex {
 public:
  // `codes` holds each row's group, counted from 0.
  explicit GroupIndex(std::span<const Index> codes)
      : row_order_(codes.size()), offsets_(codes.empty() ? 1 : std::ranges::max(codes) + 2) {
    for (const Index code : codes) ++offsets_[code + 1];
    std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
    std::vector<Index> next = offsets_;
    for (Index row = 0; row < std::ssize(codes); ++row) row_order_[next[codes[row]]++] = row;
  }

  Index group_count() const { return std::ssize(offsets_) - 1; }
  std::span<const Index> row_order() const { return row_order_; }
  // Where each group starts in `row_order()`, followed by the row count.
  std::span<const Index> offsets() const { return offsets_; }
  std::span<const Index> rows(Index group) const {
    return row_order().subspan(offsets_[group], offsets_[group + 1] - offsets_[group]);
  }

 private:
  std::vector<Index> row_order_;
  std::vector<Index> offsets_;
};

}  // namespace logitcore
