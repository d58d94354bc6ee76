// Reversible jump as Tissing (2021) states it: births from the prior, deaths and random-walk
// updates.
#pragma once

#include <utility>

#include "selection/quadratic_approximation.hpp"
#include "selection/run_reversible_jump.hpp"

namespace logitcore {

struct SweepSettings {
  Vector widths;       // of each parameter's random-walk proposal
  Vector birth_rates;  // each term's relative probability of a birth proposal
};

// Random-walk widths that suit the conditional posteriors under `quadratic`.
Vector compute_walk_widths(const SelectionInput& input, const QuadraticApproximation& quadratic);

// Updates one chain. Each move costs a pass over the columns that it changes.
class BirthDeathSweep final : public Transition {
 public:
  BirthDeathSweep(const SelectionInput& input, const SweepSettings& settings, Chain& chain,
                  SamplerStats& stats, ExecutionContext& context);

  void refresh_cache(Index chain_index) override;
  // Updates the fixed parameters by random walk. Then each term gets, with equal probability, a
  // random-walk update or a birth or death proposal.
  void step() override;
  // Proposes to multiply all coefficients by one factor.
  void attempt_scale_move();

 private:
  void read_position();
  void update_parameters(std::span<const Index> parameters);
  void propose_birth_or_death(Index term);
  double draw_from_prior(Index parameter);
  double add_step(Step step, std::span<const Index> skipped_rows = {});
  bool accept_or_reject(double log_ratio);

  SelectionTarget target_;
  const SweepSettings& settings_;
  Chain& chain_;
  SamplerStats& stats_;
  std::unique_ptr<IncrementalLikelihood> likelihood_;
  Membership model_;
  Vector residuals_;  // of the prior's rows in the model
  std::vector<Step> steps_;
  std::vector<std::pair<Index, double>> replaced_residuals_;
};

}  // namespace logitcore
