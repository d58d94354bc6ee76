#include "design/row_range.hpp"

#include <vector>

#include "base/parallel.hpp"

namespace logitcore {
namespace {

constexpr double operations_per_segment = 4e6;
// Each segment clears and adds its own sums, which a sparse design may barely touch.
constexpr double operations_per_partial_sum = 64;
constexpr Index max_segments = 256;
constexpr Index max_partial_sums = Index{1} << 20;

}  // namespace

Vector sum_over_blocks(Index row_count, double operations_per_row, Index size,
                       ExecutionContext& context,
                       const std::function<void(RowRange, Scratch<double>&, double*)>& add) {
  const Index block_count = (row_count + block_rows - 1) / block_rows;
  const double segment_cost =
      std::max(operations_per_segment, operations_per_partial_sum * static_cast<double>(size));
  const auto segments_by_cost =
      static_cast<Index>(static_cast<double>(row_count) * operations_per_row / segment_cost);
  const Index segments_by_memory = std::max<Index>(4, max_partial_sums / (size + 1));
  const Index segment_count = std::max<Index>(
      1, std::min({segments_by_cost, segments_by_memory, max_segments, block_count}));

  std::vector<Vector> partial_sums(segment_count);
  parallel_for(context, segment_count, [&](Index segment) {
    const Index first = block_count * segment / segment_count * block_rows;
    const Index end = std::min(row_count, block_count * (segment + 1) / segment_count * block_rows);
    Vector& sums = partial_sums[segment] = Vector::Zero(size);
    Scratch<double> scratch;
    for_each_block({.first = first, .count = end - first}, context,
                   [&](RowRange block) { add(block, scratch, sums.data()); });
  });
  for (Index segment = 1; segment < segment_count; ++segment)
    partial_sums[0] += partial_sums[segment];
  return std::move(partial_sums[0]);
}

void map_blocks(Index row_count, double operations_per_row, ExecutionContext& context,
                const std::function<void(RowRange, Scratch<double>&)>& visit) {
  sum_over_blocks(row_count, operations_per_row, 0, context,
                  [&](RowRange block, auto& scratch, double*) { visit(block, scratch); });
}

}  // namespace logitcore
