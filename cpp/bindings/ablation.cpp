// Private entry points for the ablation benchmark and the tests of the "auto" policy.

#include <pybind11/stl.h>

#include <cmath>
#include <limits>
#include <map>

#include "bindings/py_sampling_options.hpp"
#include "bindings/register.hpp"
#include "mcmc/kernel_policy.hpp"

namespace logitcore::bindings {
namespace {

// NOLINTNEXTLINE(misc-const-correctness): the function pointer modifies `options`.
void disable_heuristic(PySamplingOptions& options, const std::string& name) {
  using Options = PySamplingOptions;
  static const std::map<std::string, void (*)(Options&)> switches = {
      {"independence", [](Options& o) { o.policy.max_tail_excess = -HUGE_VAL; }},
      {"hmc_fallback",
       [](Options& o) {
         o.policy.max_tail_excess = o.policy.max_log_weight = HUGE_VAL;
         for (auto& trial : o.policy.trials) trial.min_acceptance = 0;
       }},
      {"tail_probe", [](Options& o) { o.policy.max_tail_excess = HUGE_VAL; }},
      {"weight_probe", [](Options& o) { o.policy.max_log_weight = HUGE_VAL; }},
      {"slice_fallback",
       [](Options& o) { o.policy.max_divergence_rate = o.policy.max_step_count = HUGE_VAL; }},
      {"steep_parameters", [](Options& o) { o.policy.min_steep_deficit = HUGE_VAL; }},
      {"scale_moves",
       [](Options& o) {
         o.policy.uses_scale_moves = o.selection.surrogate.uses_scale_moves = false;
       }},
      {"repeats", [](Options& o) { o.policy.max_correlation = HUGE_VAL; }},
      {"initial_halving", [](Options& o) { o.initialization.is_halved = false; }},
      {"antithetic_pairs", [](Options& o) { o.independence.uses_antithetic_pairs = false; }},
      {"kish_count", [](Options& o) { o.moments.uses_kish_count = false; }},
      {"trimming", [](Options& o) { o.moments.max_relative_distance = 1e100; }},
      {"harmonic_integrator", [](Options& o) { o.hmc.uses_harmonic_integrator = false; }},
      {"short_steps", [](Options& o) { o.hmc.short_step_probability = 0; }},
      {"prewhitening", [](Options& o) { o.hmc.uses_prewhitening = false; }},
      {"curvature_metric", [](Options& o) { o.hmc.matches_curvature = false; }},
      {"moment_metric", [](Options& o) { o.hmc.matches_moments = false; }},
      {"mode_jumps", [](Options& o) { o.mode_jumps.jumps_per_iteration = 0; }},
      {"paired_jumps", [](Options& o) { o.mode_jumps.pairs_rows = false; }},
      {"outlying_rows", [](Options& o) { o.mode_jumps.finds_outlying_rows = false; }},
      {"tail_jumps", [](Options& o) { o.tail_jumps.max_rows_per_iteration = 0; }},
      {"subsampling",
       [](Options& o) { o.subsampling.min_row_count = std::numeric_limits<int>::max(); }},
      {"mean_slope", [](Options& o) { o.subsampling.includes_mean_slope = false; }},
      {"more_exact_rows",
       [](Options& o) {
         o.subsampling.target_variance = o.subsampling.max_variance =
             o.subsampling.max_tail_log_weight = HUGE_VAL;
       }},
      {"tail_weights", [](Options& o) { o.subsampling.max_tail_log_weight = HUGE_VAL; }},
      {"row_directions",
       [](Options& o) {
         o.subsampling.min_parameters_for_directions = std::numeric_limits<int>::max();
       }},
      // These two are for tests, which need subsampling on tables small enough for quadrature.
      {"subsampling_costs",
       [](Options& o) {
         o.subsampling = {.min_row_count = 0,
                          .min_rows_per_parameter = 0,
                          .target_variance = HUGE_VAL,
                          .max_tail_log_weight = HUGE_VAL,
                          .min_gain = 0,
                          .random_row_cost = 0,
                          .min_parameters_for_directions = 0,
                          .bound_factor = o.subsampling.bound_factor};
       }},
      {"valid_bounds", [](Options& o) { o.subsampling.bound_factor = 0.01; }},
      {"birth_death_sweeps",
       [](Options& o) { o.selection.surrogate.uses_birth_death_sweeps = false; }},
      {"lookahead", [](Options& o) { o.selection.surrogate.max_lookahead = 1; }},
      {"segments", [](Options& o) { o.selection.surrogate.max_segment_count = 1; }},
      {"sign_constraints", [](Options& o) { o.selection.surrogate.uses_sign_constraints = false; }},
      {"birth_rates", [](Options& o) { o.selection.moves.min_birth_proposals = HUGE_VAL; }},
      {"size_rates", [](Options& o) { o.selection.moves.max_full_rate_parameters = HUGE_VAL; }},
      {"swaps", [](Options& o) { o.selection.moves.max_partners = 0; }},
      {"lazy_acceptance", [](Options& o) { o.selection.moves.log_even_acceptance = 0; }},
      {"graph_jumps", [](Options& o) { o.selection.graph_jumps.max_total_rate = 0; }},
      {"adjacent_modes", [](Options& o) { o.selection.search.max_expansion_count = 0; }},
      {"collinear_groups", [](Options& o) { o.selection.search.max_group_size = 1; }},
      {"group_exchange", [](Options& o) { o.selection.search.exchanges_groups = false; }},
      {"full_model_start", [](Options& o) { o.selection.search.max_full_model_size = 0; }},
  };
  if (!switches.contains(name)) throw py::value_error("unknown heuristic " + name);
  switches.at(name)(options);
}

}  // namespace

void bind_ablation(py::module_& module, py::class_<PySamplingOptions>& options) {
  options.def("disable_heuristic", disable_heuristic);
  py::class_<HmcWindowStats>(module, "HmcWindowStats")
      .def(py::init<Index, Index, double, bool, std::vector<Index>>());
  py::class_<WarmupStats>(module, "WarmupStats")
      .def(py::init<Index, double, bool, bool, double, std::vector<double>, std::optional<double>,
                    std::vector<HmcWindowStats>, std::optional<double>>());
  module.def("choose_kernel", [](const WarmupStats& stats) {
    const KernelPlan plan = choose_kernel(stats, {});
    return std::tuple(static_cast<int>(plan.kernel), plan.reason, plan.sliced_parameters,
                      plan.has_scale_moves, plan.repeat_count);
  });
}

}  // namespace logitcore::bindings
