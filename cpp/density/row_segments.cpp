#include "density/row_segments.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>

#include "base/parallel.hpp"

namespace logitcore {
namespace {

// About 50 microseconds, which is long enough to amortise the threads' synchronisation.
constexpr double min_segment_cost = 2e6;
constexpr Index max_segment_count = 64;

}  // namespace

// A power of two divides evenly between the usual thread counts.
Index count_row_segments(Index row_count, double gradient_cost) {
  const Index count = std::min({static_cast<Index>(gradient_cost / min_segment_cost),
                                row_count / block_rows, max_segment_count});
  return static_cast<Index>(std::bit_floor(static_cast<std::size_t>(std::max<Index>(count, 1))));
}

void sum_segments_in_parallel(Index row_count, Index segment_count, Eigen::Ref<Matrix> sums,
                              Workspace& workspace, ExecutionContext& context,
                              const SegmentFunction& sum_segment) {
  const Index block_count = (row_count + block_rows - 1) / block_rows;
  const auto get_first_row = [&](Index segment) {
    return std::min(row_count, block_count * segment / segment_count * block_rows);
  };
  Matrix partial_sums(sums.rows(), sums.cols() * segment_count);
  const auto get_partial_sums = [&](Index segment) {
    return partial_sums.middleCols(segment * sums.cols(), sums.cols());
  };

  const Index task_count = std::min<Index>(get_available_thread_count(context), segment_count);
  parallel_for(context, task_count, [&](Index task) {
    Workspace task_workspace;
    for (Index segment = segment_count * task / task_count;
         segment < segment_count * (task + 1) / task_count; ++segment) {
      const Index first = get_first_row(segment);
      // Adjacent partial sums share cache lines, so each is written only once.
      Matrix segment_sums(sums.rows(), sums.cols());
      sum_segment({.first = first, .count = get_first_row(segment + 1) - first},
                  task == 0 ? workspace : task_workspace, segment_sums);
      get_partial_sums(segment) = segment_sums;
    }
  });
  sums.setZero();
  for (Index segment = 0; segment < segment_count; ++segment) sums += get_partial_sums(segment);
}

}  // namespace logitcore
