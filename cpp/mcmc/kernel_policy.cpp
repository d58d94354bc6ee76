#include "mcmc/kernel_policy.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <string_view>

namespace logitcore {
namespace {

// For example, "independence acceptance 31.2% < 45%".
std::string format_comparison(std::string_view quantity, double value, double threshold,
                              std::string_view unit = "") {
  const double factor = unit == "%" ? 100 : 1;
  const char* relation = value < threshold ? " < " : value == threshold ? " = " : " > ";
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text.precision(3);
  text << quantity << ' ' << factor * value << unit << relation << factor * threshold << unit;
  return text.str();
}

// The approximate operation count of one chain's transition.
double estimate_flops(const WarmupStats& stats, double pass_count) {
  constexpr double cost_per_entry = 8;  // In the unit of `gradient_cost`.
  const auto size = static_cast<double>(stats.parameter_count);
  return pass_count * (stats.gradient_cost / cost_per_entry + size * (size + 10));
}

double estimate_hmc_flops(const WarmupStats& stats, const HmcWindowStats& window,
                          const PolicyOptions& options) {
  return estimate_flops(stats, std::min(std::ceil(window.step_count), options.max_step_count) + 1);
}

double estimate_slice_flops(const WarmupStats& stats, Index count, const PolicyOptions& options) {
  return estimate_flops(stats, options.slice_passes_per_parameter * static_cast<double>(count));
}

double compute_divergence_rate(const HmcWindowStats& window, Index ignored_count = 0) {
  return static_cast<double>(window.divergence_count - ignored_count) /
         static_cast<double>(window.proposal_count);
}

KernelPlan choose_independence_or_hmc(const WarmupStats& stats, const PolicyOptions& options) {
  if (stats.is_multimodal) return {.kernel = Kernel::hmc, .reason = "several modes are possible"};
  KernelPlan plan{
      .kernel = stats.tail_excess > options.max_tail_excess ? Kernel::hmc : Kernel::independence,
      .reason = format_comparison("log density excess in the tails", stats.tail_excess,
                                  options.max_tail_excess)};
  for (std::size_t k = 0; k < stats.independence_acceptance.size(); ++k) {
    const double rate = stats.independence_acceptance[k];
    const double min_rate = options.trials.at(k).min_acceptance;
    plan.reason = format_comparison("independence acceptance", rate, min_rate, "%");
    if (rate < min_rate) plan.kernel = Kernel::hmc;
  }
  if (stats.max_log_weight && !(*stats.max_log_weight < options.max_log_weight)) {
    return {.kernel = Kernel::hmc,
            .reason = format_comparison("maximum log importance weight", *stats.max_log_weight,
                                        options.max_log_weight)};
  }
  return plan;
}

// The steep parameters change to slice updates or, if none of them is new, all parameters do.
void add_slice_updates(KernelPlan& plan, const WarmupStats& stats, const HmcWindowStats& window,
                       const PolicyOptions& options) {
  std::vector<Index> sliced = plan.sliced_parameters;
  for (const Index j : window.steep_parameters) {
    if (std::ranges::count(sliced, j) == 0) sliced.push_back(j);
  }
  const Index count = sliced == plan.sliced_parameters ? stats.parameter_count : std::ssize(sliced);
  const double budget =
      std::max(options.flop_budget,
               options.max_slice_cost_ratio * estimate_hmc_flops(stats, window, options));
  const bool is_critical = compute_divergence_rate(window, 1) > options.critical_divergence_rate;
  if (!is_critical && estimate_slice_flops(stats, count, options) > budget) return;

  plan.reason = window.step_count > options.max_step_count
                    ? format_comparison("HMC step count", window.step_count, options.max_step_count)
                    : format_comparison("HMC divergence rate", compute_divergence_rate(window),
                                        options.max_divergence_rate, "%");
  if (count == stats.parameter_count) {
    plan.kernel = Kernel::slice;
    plan.sliced_parameters.clear();
  } else {
    plan.reason += ", so slice updates move " + std::to_string(count) + " of " +
                   std::to_string(stats.parameter_count) + " parameters";
    plan.sliced_parameters = std::move(sliced);
  }
}

void add_repeats(KernelPlan& plan, const WarmupStats& stats, double correlation,
                 const PolicyOptions& options) {
  const double flops = plan.kernel == Kernel::slice
                           ? estimate_slice_flops(stats, stats.parameter_count, options)
                           : estimate_hmc_flops(stats, stats.hmc_windows.back(), options);
  const double limit =
      std::clamp(options.flop_budget / flops, options.min_repeat_limit, options.max_repeat_limit);
  const double required_count =
      std::ceil(std::log(options.target_correlation) / std::log(std::min(correlation, 0.999)));
  plan.repeat_count = static_cast<Index>(std::min(required_count, limit));
  plan.reason += "; " +
                 format_comparison("lag-1 autocorrelation", correlation, options.max_correlation) +
                 ", so an iteration is " + std::to_string(plan.repeat_count) + " transitions";
}

}  // namespace

bool has_hmc_failed(const HmcWindowStats& window, const PolicyOptions& options) {
  return window.step_count > options.max_step_count ||
         (window.was_tuned && compute_divergence_rate(window) > options.max_divergence_rate);
}

KernelPlan choose_kernel(const WarmupStats& stats, const PolicyOptions& options) {
  KernelPlan plan = choose_independence_or_hmc(stats, options);
  if (plan.kernel == Kernel::independence) return plan;

  for (const HmcWindowStats& window : stats.hmc_windows) {
    if (has_hmc_failed(window, options)) add_slice_updates(plan, stats, window, options);
  }
  plan.has_scale_moves =
      options.uses_scale_moves && (stats.has_heavy_tails || plan.kernel == Kernel::slice);
  const double correlation = stats.lag_one_correlation.value_or(0);
  if (correlation > options.max_correlation && !stats.hmc_windows.empty()) {
    add_repeats(plan, stats, correlation, options);
  }
  return plan;
}

}  // namespace logitcore
