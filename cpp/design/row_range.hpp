#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "base/aligned.hpp"
#include "base/dense.hpp"
#include "base/execution_context.hpp"

namespace logitcore {

// Consecutive rows of a design. Both numbers are multiples of kernels::row_multiple.
struct RowRange {
  Index first;
  Index count;
};

// The rows `indices[0]`, ..., `indices[count - 1]` or, if `indices` is null, a consecutive range.
struct RowSelection {
  RowSelection(RowRange rows) : first(rows.first), count(rows.count) {}
  RowSelection(std::span<const Index> rows) : indices(rows.data()), count(std::ssize(rows)) {}

  Index operator[](Index i) const { return indices != nullptr ? indices[first + i] : first + i; }
  RowSelection slice(RowRange part) const {
    RowSelection result = *this;
    result.first += part.first;
    result.count = part.count;
    return result;
  }

  const Index* indices = nullptr;
  Index first = 0;
  Index count;
};

// values[rows[i]] for each i, followed by zeros up to `padded_count`.
inline Buffer<double> gather_values(const double* values, RowSelection rows, Index padded_count) {
  Buffer<double> gathered(padded_count);
  for (Index i = 0; i < rows.count; ++i) gathered[i] = values[rows[i]];
  return gathered;
}

// Rows are processed in blocks of this length, so that intermediate values stay in cache.
constexpr Index block_rows = 512;

void for_each_block(RowRange rows, const ExecutionContext& context, const auto& visit) {
  const Index end = rows.first + rows.count;
  for (Index first = rows.first; first < end; first += block_rows) {
    context.throw_if_cancelled();
    visit(RowRange{.first = first, .count = std::min(block_rows, end - first)});
  }
}

// Sums `size` numbers over all blocks, in parallel: add(block, scratch, sums) adds one block's
// contribution. The order of the additions never depends on the thread count.
Vector sum_over_blocks(Index row_count, double operations_per_row, Index size,
                       ExecutionContext& context,
                       const std::function<void(RowRange, Scratch<double>&, double*)>& add);

// Visits all blocks, in parallel.
void map_blocks(Index row_count, double operations_per_row, ExecutionContext& context,
                const std::function<void(RowRange, Scratch<double>&)>& visit);

}  // namespace logitcore
