#pragma once

#include "mcmc/sampler.hpp"
#include "mcmc/whitened_gradient.hpp"

namespace logitcore {

// Hamiltonian Monte Carlo in the whitened coordinates of a Gaussian that it fits during burn-in.
// A trajectory lasts a quarter of that Gaussian's period, which would give independent draws.
class HmcSampler final : public Sampler {
 public:
  // The trajectories are conditional on `fixed_parameters`, which another kernel must update.
  HmcSampler(const McmcInput& input, Gaussian gaussian, std::vector<Index> fixed_parameters);
  explicit HmcSampler(const McmcInput& input)
      : HmcSampler(input, input.make_laplace_approximation(), {}) {}

  Index max_batch_size() const override { return 6; }
  std::unique_ptr<Transition> make_transition(std::span<Chain> chain_batch,
                                              ExecutionContext& context) const override;
  Index start_window(Index remaining) override;
  void adapt(const Window& window, ExecutionContext& context) override;
  bool is_adapted() const override { return stages_.empty(); }

  const Gaussian& gaussian() const { return gaussian_; }
  double step_count() const { return step_count_; }
  bool is_tuned() const {
    return options_.stages.size() - stages_.size() >= options_.initial_stage_count;
  }
  // The decorrelated directions that the trajectories omit, one per fixed parameter.
  Matrix compute_omitted_directions() const {
    return gaussian_.covariance_factor() * compute_fixed_directions();
  }

 private:
  class Trajectories;

  Matrix compute_fixed_directions() const;

  const LogDensity& density_;
  const HmcOptions& options_;
  const MomentOptions& moment_options_;
  // One of these two is empty.
  GradientFunction gradient_function_;
  WhitenedGradient prewhitened_gradient_;
  Gaussian gaussian_;
  std::vector<Index> fixed_parameters_;
  std::span<const HmcOptions::Stage> stages_;  // Those that remain.
  double step_count_;                          // Per quarter period, before rounding.
};

}  // namespace logitcore
