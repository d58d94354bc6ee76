#pragma once

#include "mcmc/sampler.hpp"

namespace logitcore {

// Metropolis-Hastings with proposals that ignore the current position, so that many can share one
// pass over the rows. They come from a Gaussian, or with a small probability from a wide Student t,
// which keeps the importance weights of any posterior with exponential tails bounded.
//
// Where the density has a `TaylorApproximation`, a proposal's reflection about the centre is
// evaluated at no extra cost. The pair is then accepted on its total weight, in which the
// posterior's skewness cancels, and one of the two is chosen by weight. A decision within the
// approximation's error bound is recomputed in full precision, so the chain is exact.
class IndependenceSampler final : public Sampler {
 public:
  IndependenceSampler(const McmcInput& input, Gaussian gaussian, ExecutionContext& context);
  IndependenceSampler(const McmcInput& input, ExecutionContext& context)
      : IndependenceSampler(input, input.make_laplace_approximation(), context) {}

  Index max_batch_size() const override { return 4; }
  std::unique_ptr<Transition> make_transition(std::span<Chain> chain_batch,
                                              ExecutionContext& context) const override;
  void adapt(const Window& window, ExecutionContext& context) override;

  // The maximum log importance weight, relative to the mean, among proposals too rare to occur in
  // burn-in. A chain that accepts one remains there for about as many iterations as that weight.
  double estimate_max_log_weight(ExecutionContext& context) const;

 private:
  const McmcInput& input_;
  Gaussian gaussian_;
  std::unique_ptr<TaylorApproximation> approximation_;
};

}  // namespace logitcore
