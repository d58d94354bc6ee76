// The policy of the "auto" sampler. It reads no clock and has no state.
#pragma once

#include "mcmc/options.hpp"

namespace logitcore {

struct HmcWindowStats {
  Index proposal_count;
  Index divergence_count;
  double step_count;  // That the window calls for.
  bool was_tuned;     // The window began after the initial stages.
  // Those along which the density decreases steeply. Measured only if `has_hmc_failed`.
  std::vector<Index> steep_parameters;
};

// NOLINTBEGIN(readability-redundant-member-init): GCC requires `{}` on omitted fields.

// Everything that has been measured so far, in the order of measurement.
struct WarmupStats {
  Index parameter_count;
  double gradient_cost;  // See `DensityTraits`.
  bool has_heavy_tails;
  bool is_multimodal;
  // The largest excess of the log density over the Laplace approximation's, in a marginal's tails.
  double tail_excess;
  std::vector<double> independence_acceptance{};  // One rate per trial.
  std::optional<double> max_log_weight{};         // After the last trial.
  std::vector<HmcWindowStats> hmc_windows{};
  std::optional<double> lag_one_correlation{};  // The largest, after the last adaptation window.
};

enum class Kernel : std::uint8_t { independence, hmc, slice };

struct KernelPlan {
  Kernel kernel;
  std::string reason;
  std::vector<Index> sliced_parameters{};  // HMC omits these, and slice updates move them.
  bool has_scale_moves = false;
  Index repeat_count = 1;
};

// NOLINTEND(readability-redundant-member-init)

// Whether further adaptation is unlikely to make HMC reliable.
bool has_hmc_failed(const HmcWindowStats& window, const PolicyOptions& options);

// Independence proposals are used if they are mostly accepted and cover the tails, and otherwise
// HMC. Where HMC fails, slice sampling updates the steep parameters, or all of them.
KernelPlan choose_kernel(const WarmupStats& stats, const PolicyOptions& options);

}  // namespace logitcore
