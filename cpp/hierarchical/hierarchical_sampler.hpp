#pragma once

#include <memory>
#include <vector>

#include "hierarchical/initialization.hpp"
#include "hierarchical/trajectories.hpp"
#include "mcmc/sampler.hpp"

namespace logitcore::hierarchical {

// Adapts the `Tuning` of the trajectories in stages of the burn-in. A window's draws may omit the
// sparse effects, so a stage has several windows, after each of which it reads the chains' states.
class HierarchicalSampler final : public Sampler {
 public:
  // Fills `chains`, which `run_chains` must then move.
  HierarchicalSampler(const JointModel& model, const Vector& fixed_effects,
                      const SamplingOptions& options, bool sums_effects, std::vector<Chain>& chains,
                      ExecutionContext& context);

  Index max_batch_size() const override { return 4; }
  std::unique_ptr<Transition> make_transition(std::span<Chain> chain_batch,
                                              ExecutionContext& context) const override;
  Index start_window(Index remaining) override;
  void adapt(const Window& window, ExecutionContext& context) override;
  bool is_adapted() const override { return remaining_burn_in_ == 0; }

 private:
  struct Stage;
  static std::span<const Stage> list_stages();

  void initialize_tuning(const InitialEstimate& estimate, ExecutionContext& context);
  void initialize_chains(const InitialEstimate& estimate, ExecutionContext& context);
  void finish_burn_in_if_complete();
  void start_stage();
  void finish_stage(const Stage& stage, ExecutionContext& context);
  void adapt_step_count(const Stage& stage);
  void adapt_duration();
  void adapt_conditional(const Stage& stage, const Matrix& draws, ExecutionContext& context);
  void adapt_metric(const Stage& stage, const Matrix& draws);

  const JointModel& model_;
  const SamplingOptions& options_;
  bool sums_effects_;
  std::vector<Chain>& chains_;
  GradientFunction likelihood_gradient_;
  std::unique_ptr<Tuning> tuning_;
  Index remaining_burn_in_;
  double min_step_count_ = 2;  // It rises when a step size proves unstable.

  // The current stage.
  std::size_t stage_index_ = 0;
  Index stage_length_ = 0;
  Index completed_length_ = 0;
  Matrix stage_draws_;  // Of the covariance parameters and the border, one chain after another.
  SamplerStats stage_stats_{1};
  std::vector<Vector> snapshots_;  // Of all coefficients.
};

}  // namespace logitcore::hierarchical
