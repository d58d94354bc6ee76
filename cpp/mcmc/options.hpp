// The settings of a run, and the samplers' tuning constants. Only the ablation benchmark changes
// the defaults; docs/ablation.md has its results.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "density/log_density.hpp"

namespace logitcore {

struct Schedule {
  Index iterations;  // Per chain, burn-in included.
  Index burn;
  Index thin;

  Index draw_count() const { return (iterations - burn) / thin; }
};

struct InitializationOptions {
  double dispersion = 2;  // Overdispersion lets the diagnostics detect non-convergence.
  int max_halvings = 30;
  bool is_halved = true;
};

struct MomentOptions {
  double max_relative_distance = 5;  // Draws beyond this multiple of the median are outliers.
  bool uses_kish_count = true;
};

struct ComponentwiseOptions {
  // On a Gaussian the optimal width is about 3.7 standard deviations, with this acceptance rate.
  double relative_width = 3.7;
  double target_acceptance = 0.42;
  int window_count = 6;
};

struct IndependenceOptions {
  double student_probability = 0.03;
  double student_variance = 1.2;
  double student_df = 4;
  int window_count = 2;
  bool uses_antithetic_pairs = true;
};

struct HmcOptions {
  struct Stage {
    double length;  // Relative to the others.
    bool updates_metric = false;
  };

  // The adaptation windows. Each one also adapts the step count.
  std::vector<Stage> stages = {{.length = 4},
                               {.length = 12, .updates_metric = true},
                               {.length = 40, .updates_metric = true},
                               {.length = 14},
                               {.length = 30}};
  std::size_t initial_stage_count = 2;  // Divergences are expected during these.
  double initial_step_count = 4;
  double max_step_count = 128;
  double target_rejection_rate = 0.17;
  double step_size_jitter = 0.15;
  // Some trajectories take shorter steps, so that a chain can leave a region of high curvature.
  double short_step_probability = 0.06;
  double short_step_factor = 0.3;
  double divergent_energy_error = 1000;
  bool matches_curvature = true;
  bool matches_moments = true;
  bool uses_harmonic_integrator = true;
  bool uses_prewhitening = true;
};

struct SliceOptions {
  // Initial interval widths, in standard deviations. Shrinking has a cost logarithmic in the width.
  double width = 8;
  double wide_width = 200;
  double wide_probability = 0.2;
  int window_count = 4;
};

struct ModeJumpOptions {
  // A prior row is bimodal if the data's estimate is this many standard errors from its centre.
  double min_distance = 3;
  // Local moves also miss the long, low tail of a unimodal posterior, so a smaller distance applies
  // to a prior that is narrower than `narrow_prior_scale` standard errors.
  double narrow_prior_scale = 0.1;
  double narrow_prior_distance = 2;
  int jumps_per_iteration = 8;
  bool pairs_rows = true;
  bool finds_outlying_rows = true;
};

struct TailJumpOptions {
  // A prior row has a long tail if its scale is below this many standard errors of the data.
  double max_relative_scale = 0.3;
  Index max_rows_per_iteration = 8;
};

struct SubsamplingOptions {
  // "auto" and "walk" consider subsampling from this many rows, in all and per parameter.
  Index min_row_count = 5000;
  Index min_rows_per_parameter = 50;
  // A row stays exact if it would be drawn more often than this, in an estimate or a sweep.
  double max_row_rate = 0.15;
  // More rows stay exact while the variance of the log weights exceeds the target.
  double target_variance = 0.05;
  double max_variance = 0.25;
  // They also do while that is cheap and a log weight in a marginal's tail exceeds this.
  double max_tail_log_weight = 0.35;
  double max_exact_fraction = 0.35;
  Index pilot_point_count = 96;
  // The surrogate's kernel takes two steps per correction below this acceptance rate, and also if
  // any row is exact, as a skewed surrogate causes runs of rejections.
  double min_proposer_acceptance = 0.95;
  // The walk and reversible jump subsample only if their counted work falls by this factor.
  double min_gain = 2;
  // The cost of a row at a random index, relative to that of a row in a full pass.
  double random_row_cost = 12;
  // With fewer parameters, a step is rarely close to orthogonal to a row.
  Index min_parameters_for_directions = 12;
  bool includes_mean_slope = true;
  double bound_factor = 1;  // Below 1 the sampler is not exact, which a test shows.
};

// The thresholds of `choose_kernel`.
struct PolicyOptions {
  struct IndependenceTrial {
    double burn_in_fraction;  // Of the remaining burn-in.
    double min_acceptance;
  };

  // The first trial is short, so that a clear failure leaves most of the burn-in to HMC.
  std::array<IndependenceTrial, 2> trials = {{{.burn_in_fraction = 0.09, .min_acceptance = 0.45},
                                              {.burn_in_fraction = 0.5, .min_acceptance = 0.6}}};
  double max_tail_excess = 2.5;
  // Above this, some runs lose most of their effective draws to one long sequence of rejections.
  double max_log_weight = 2;

  double max_divergence_rate = 0.001;
  double max_step_count = 128;
  // A parameter is steep if a probe finds the log density this far below the Gaussian's.
  double min_steep_deficit = 15;
  // Slice updates may cost this many times as much as HMC, or any amount above
  // `critical_divergence_rate`, where the run would be reported as not converged.
  double max_slice_cost_ratio = 4;
  double critical_divergence_rate = 0.003;
  double slice_passes_per_parameter = 4;

  bool uses_scale_moves = true;
  // Above `max_correlation` at lag 1, an iteration repeats its transitions.
  double max_correlation = 0.6;
  double target_correlation = 0.4;
  double min_repeat_limit = 4;
  double max_repeat_limit = 32;
  // Slice updates and repeats are always allowed up to this operation count per iteration.
  double flop_budget = 2e6;
};

struct SamplingOptions {
  std::string sampler;
  std::optional<double> width;  // A fixed step width for "walk"; adapted if absent.
  Index chain_count;
  Schedule schedule;
  std::uint64_t seed;
  Precision precision;  // Of component-wise moves, whose decisions do not depend on it.

  InitializationOptions initialization{};
  MomentOptions moments{};
  ComponentwiseOptions componentwise{};
  IndependenceOptions independence{};
  HmcOptions hmc{};
  SliceOptions slice{};
  ModeJumpOptions mode_jumps{};
  TailJumpOptions tail_jumps{};
  SubsamplingOptions subsampling{};
  PolicyOptions policy{};
};

}  // namespace logitcore
