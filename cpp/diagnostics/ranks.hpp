#pragma once

#include <span>
#include <vector>

#include "base/sort.hpp"
#include "diagnostics/chains.hpp"

namespace logitcore {

// One sort of a parameter's draws, and the rank transforms that follow from it (Vehtari, Gelman,
// Simpson, Carpenter and Buerkner, 2021). Ranks are among the S draws in the chains' halves.
class Ranks {
 public:
  // Ties share their mean rank, so `normal_scores` holds the scores of ranks 1, 1.5, ..., S.
  Ranks(const Chains& chains, std::span<const double> normal_scores);

  std::span<const double> sorted() const { return sorted_; }

  // The normal score of each draw, and of its distance from the median. Only the halves are set.
  Chains compute_normalized() const { return compute_scores(order_); }
  Chains compute_folded() const;

 private:
  Chains compute_scores(std::span<const IndexedValue> order) const;

  Index chain_count_;
  Index chain_length_;
  std::span<const double> normal_scores_;
  std::vector<IndexedValue> order_;
  std::vector<double> sorted_;
};

}  // namespace logitcore
