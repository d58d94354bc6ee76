// Splits a sampler's pass over the rows between threads. Unlike `sum_over_blocks`, it allocates
// nothing for a small table, which a sampler reads in less than a microsecond.
#pragma once

#include <functional>

#include "density/log_density.hpp"
#include "design/row_range.hpp"

namespace logitcore {

// The number of threads that a pass can use. It depends on the data alone, and so do the sums.
Index count_row_segments(Index row_count, double gradient_cost);

// Overwrites `sums` with those over the rows of `segment`.
using SegmentFunction =
    std::function<void(RowRange segment, Workspace& workspace, Eigen::Ref<Matrix> sums)>;

void sum_segments_in_parallel(Index row_count, Index segment_count, Eigen::Ref<Matrix> sums,
                              Workspace& workspace, ExecutionContext& context,
                              const SegmentFunction& sum_segment);

// Overwrites `sums` with the total of a `SegmentFunction` over all rows.
void sum_over_segments(Index row_count, Index segment_count, Eigen::Ref<Matrix> sums,
                       Workspace& workspace, ExecutionContext& context, const auto& sum_segment) {
  if (segment_count == 1) return sum_segment({.first = 0, .count = row_count}, workspace, sums);
  sum_segments_in_parallel(row_count, segment_count, sums, workspace, context, sum_segment);
}

}  // namespace logitcore
