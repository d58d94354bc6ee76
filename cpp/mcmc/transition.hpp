#pragma once

#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/aligned.hpp"
#include "base/dense.hpp"
#include "base/execution_context.hpp"
#include "base/random.hpp"

namespace logitcore {

// Counts of proposals, acceptances and divergences over some iterations.
struct SamplerStats {
  explicit SamplerStats(Index size) : accepted_counts(size) {}

  SamplerStats& operator+=(const SamplerStats& other) {
    for (Index j = 0; j < std::ssize(accepted_counts); ++j)
      accepted_counts[j] += other.accepted_counts[j];
    proposal_count += other.proposal_count;
    divergence_count += other.divergence_count;
    return *this;
  }

  // Counts a proposal that moves every parameter, and returns `is_accepted`.
  bool record_proposal(bool is_accepted) {
    ++proposal_count;
    for (double& count : accepted_counts) count += is_accepted ? 1 : 0;
    return is_accepted;
  }

  Vector compute_acceptance_rates() const {
    return Eigen::Map<const Vector>(accepted_counts.data(), std::ssize(accepted_counts)) /
           static_cast<double>(proposal_count);
  }

  Buffer<double> accepted_counts;  // One per parameter, or a single one for reversible jump.
  Index proposal_count = 0;
  Index divergence_count = 0;
};

struct Chain {
  Random random;
  Vector position;
  SamplerStats stats;

  // The Metropolis decision. NaN is a rejection.
  bool draw_acceptance(double log_ratio) { return log_ratio > -random.draw_exponential(); }
  // The same, counted in `stats`.
  bool accept_or_reject(double log_ratio) {
    return stats.record_proposal(draw_acceptance(log_ratio));
  }
};

Matrix collect_positions(std::span<const Chain> chains);

inline Index draw_index(Index count, Random& random) {
  return static_cast<Index>(random.draw_uniform() * static_cast<double>(count));
}

// A sweep of reversible updates is itself reversible if its order is reversed half of the time.
inline bool draw_sweep_reversal(Random& random) { return random.draw_uniform() < 0.5; }

// One thread's workspace, which moves a batch of chains.
class Transition {
 public:
  virtual ~Transition() = default;
  // One iteration of each chain.
  virtual void step() = 0;
  // Recomputes what is cached about a chain's position, after another kernel has moved it.
  virtual void refresh_cache(Index /*chain_index*/) {}
};

using TransitionFactory =
    std::function<std::unique_ptr<Transition>(std::span<Chain>, ExecutionContext&)>;

// The transition that calls `update(chain)` on each chain, for a kernel without a cache.
template <class Update>
std::unique_ptr<Transition> make_chainwise_transition(std::span<Chain> chain_batch, Update update) {
  struct Chainwise final : Transition {
    Chainwise(std::span<Chain> batch, Update function)
        : chains(batch), update_chain(std::move(function)) {}
    void step() override {
      for (Chain& chain : chains) update_chain(chain);
    }

    std::span<Chain> chains;
    Update update_chain;
  };
  return std::make_unique<Chainwise>(chain_batch, std::move(update));
}

// The transition that runs `parts` in turn, `repeat_count` times, and refreshes their caches.
std::unique_ptr<Transition> compose_transitions(std::vector<std::unique_ptr<Transition>> parts,
                                                std::span<Chain> chain_batch,
                                                Index repeat_count = 1);
// The same for the transitions of the non-empty `factories`. It is empty if all of them are.
TransitionFactory compose_factories(std::vector<TransitionFactory> factories);

}  // namespace logitcore
