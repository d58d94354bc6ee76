#include "diagnostics/ranks.hpp"

#include <algorithm>
#include <cmath>

#include "diagnostics/quantile.hpp"

namespace logitcore {

Ranks::Ranks(const Chains& chains, std::span<const double> normal_scores)
    : chain_count_(chains.chain_count()),
      chain_length_(chains.length()),
      normal_scores_(normal_scores),
      order_(sort_with_indices(chains.pooled())),
      sorted_(order_.size()) {
  std::ranges::transform(order_, sorted_.begin(), &IndexedValue::value);
  std::erase_if(order_, [&](const IndexedValue& draw) { return !chains.is_in_halves(draw.index); });
}

Chains Ranks::compute_folded() const {
  // Distances from the median decrease and then increase in sorted order, so the largest remaining
  // one is always at one of its ends and no second sort is needed.
  const double median = compute_median(sorted_);
  std::vector<IndexedValue> distances(order_.size());
  Index low = 0;
  for (Index remaining = std::ssize(order_) - 1; remaining >= 0; --remaining) {
    // Branchless, because a branch would be mispredicted half of the time.
    const auto take_low =
        static_cast<Index>(median - order_[low].value > order_[low + remaining].value - median);
    const IndexedValue& draw = order_[low + remaining * (1 - take_low)];
    distances[remaining] = {.value = std::abs(draw.value - median), .index = draw.index};
    low += take_low;
  }
  return compute_scores(distances);
}

Chains Ranks::compute_scores(std::span<const IndexedValue> order) const {
  Chains scores(chain_count_, chain_length_);
  const std::span<double> values = scores.pooled();
  std::size_t first_rank = 0;
  for_each_tie(order, [&](std::span<const IndexedValue> tie) {
    const double score = normal_scores_[2 * first_rank + tie.size() - 1];
    for (const IndexedValue& draw : tie) values[draw.index] = score;
    first_rank += tie.size();
  });
  return scores;
}

}  // namespace logitcore
