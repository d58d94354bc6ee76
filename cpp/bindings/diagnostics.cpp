#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <vector>

#include "base/parallel.hpp"
#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "diagnostics/autocovariance.hpp"
#include "diagnostics/convergence.hpp"
#include "diagnostics/quantile.hpp"
#include "diagnostics/single_chain.hpp"
#include "diagnostics/sums.hpp"

namespace logitcore::bindings {
namespace {

using Draws = py::array_t<double>;  // (chain, draw, parameter), with any strides
using Dense = Array<double>;
using Values = std::vector<double>;

// Approximate operation counts per draw.
constexpr double moments_cost = 20;
constexpr double sort_cost = 100;

// Returns an array (statistic, parameter) whose columns are `compute` of each parameter's chains.
Dense map_parameters(const Draws& draws, int threads, double cost, Index statistic_count,
                     const std::function<Values(const Chains&)>& compute) {
  const auto source = draws.unchecked<3>();
  check_argument(source.shape(0) > 0 && source.shape(1) > 0,
                 "draws must have at least one chain and one draw");
  Dense table({statistic_count, source.shape(2)});
  auto entries = table.mutable_unchecked<2>();
  const auto fill_column = [&](Index parameter) {
    Chains chains(source.shape(0), source.shape(1));
    auto next = chains.pooled().begin();
    for (Index chain = 0; chain < chains.chain_count(); ++chain) {
      for (Index draw = 0; draw < chains.length(); ++draw) *next++ = source(chain, draw, parameter);
    }
    const Values column = compute(chains);
    for (Index row = 0; row < statistic_count; ++row) entries(row, parameter) = column[row];
  };
  run_interruptible(threads, cost * static_cast<double>(draws.size()),
                    [&](auto& context) { parallel_for(context, source.shape(2), fill_column); });
  return table;
}

// Returns an array (chain, statistic, parameter) from `compute` of each single chain.
py::array map_chains(const Draws& draws, int threads, Index statistic_count,
                     const std::function<Values(std::span<const double>)>& compute) {
  const Index row_count = draws.shape(0) * statistic_count;
  Dense table = map_parameters(draws, threads, sort_cost, row_count, [&](const Chains& chains) {
    Values column;
    for (const auto chain : chains.view_chains())
      std::ranges::copy(compute(chain), std::back_inserter(column));
    return column;
  });
  return table.reshape({draws.shape(0), statistic_count, draws.shape(2)});
}

Ranks compute_ranks(const Chains& chains, const Dense& normal_scores) {
  check_argument(normal_scores.size() >= 2 * chains.chain_count() * (chains.length() / 2 * 2) - 1,
                 "normal_scores must have one entry per integer and half-integer rank");
  return {chains, view_array(normal_scores)};
}

template <double (*Statistic)(const Chains&)>
Dense evaluate_statistic(const Draws& draws, int threads) {
  return map_parameters(draws, threads, moments_cost, 1,
                        [](const Chains& chains) { return Values{Statistic(chains)}; });
}

template <double (*Statistic)(const Chains&, const Ranks&)>
Dense evaluate_rank_statistic(const Draws& draws, const Dense& normal_scores, int threads) {
  return map_parameters(draws, threads, sort_cost, 1, [&](const Chains& chains) {
    return Values{Statistic(chains, compute_ranks(chains, normal_scores))};
  });
}

double compute_min_ess(const Chains& chains, const Ranks& ranks) {
  return std::fmin(compute_ess_bulk(chains, ranks), compute_ess_tail(chains, ranks.sorted()));
}

Dense evaluate_ess_tail(const Draws& draws, int threads) {
  return map_parameters(draws, threads, sort_cost, 1, [](const Chains& chains) {
    return Values{compute_ess_tail(chains, copy_sorted(chains.pooled()))};
  });
}

Dense evaluate_bgr(const Draws& draws, const std::vector<Index>& lengths, int threads) {
  const Index count = std::ssize(lengths);
  const double cost = moments_cost + static_cast<double>(count);
  return map_parameters(draws, threads, cost, count, [&](const Chains& chains) {
    Values column;
    for (const Index length : lengths) column.push_back(compute_bgr(chains.view_chains(length)));
    return column;
  });
}

Dense evaluate_hpd(const Draws& draws, double level, int threads) {
  return map_parameters(draws, threads, sort_cost, 2, [=](const Chains& chains) {
    const auto [lower, upper] = compute_hpd(copy_sorted(chains.pooled()), level);
    return Values{lower, upper};
  });
}

Dense evaluate_quantiles(const Draws& draws, const Dense& probabilities, int threads) {
  return map_parameters(draws, threads, sort_cost, probabilities.size(), [&](const Chains& chains) {
    const Values sorted = copy_sorted(chains.pooled());
    Values column(probabilities.data(), probabilities.data() + probabilities.size());
    for (double& value : column) value = compute_quantile(sorted, value);
    return column;
  });
}

py::array evaluate_autocorrelation(const Draws& draws, Index max_lag, int threads) {
  check_argument(max_lag >= 0 && max_lag < draws.shape(1),
                 "max_lag must be non-negative and less than the chain length");
  return map_chains(draws, threads, max_lag + 1,
                    [=](auto chain) { return compute_autocorrelation(chain, max_lag); });
}

py::array evaluate_geweke(const Draws& draws, double first, double last, int threads) {
  return map_chains(draws, threads, 1,
                    [=](auto chain) { return Values{compute_geweke(chain, first, last)}; });
}

py::array evaluate_raftery_lewis(const Draws& draws, double probability, double precision,
                                 double tolerance, int threads) {
  return map_chains(draws, threads, 2, [=](auto chain) {
    const auto [burn_in, total] = compute_raftery_lewis(chain, probability, precision, tolerance);
    return Values{burn_in, total};
  });
}

Dense compute_basic_diagnostics(const Draws& draws, int threads) {
  return map_parameters(draws, threads, moments_cost, 3, [](const Chains& chains) {
    return Values{compute_bgr(chains.view_chains()), compute_split_rhat(chains),
                  compute_ess_mean(chains)};
  });
}

Dense summarize_draws(const Draws& draws, const Dense& normal_scores, double level, int threads) {
  return map_parameters(draws, threads, 2 * sort_cost, 11, [&](const Chains& chains) {
    const Ranks ranks = compute_ranks(chains, normal_scores);
    const auto sorted = ranks.sorted();
    const auto [mean, variance] = compute_moments(chains.pooled());
    const auto [hpd_lower, hpd_upper] = compute_hpd(sorted, level);
    return Values{mean,
                  std::sqrt(variance),
                  compute_median(sorted),
                  compute_quantile(sorted, (1 - level) / 2),
                  compute_quantile(sorted, (1 + level) / 2),
                  hpd_lower,
                  hpd_upper,
                  compute_mcse(chains),
                  compute_ess_bulk(chains, ranks),
                  compute_ess_tail(chains, sorted),
                  compute_rank_rhat(chains, ranks)};
  });
}

}  // namespace

void bind_diagnostics(py::module_& module) {
  module.attr("MIN_DRAWS_FOR_ESS") = min_draws_for_ess;
  module.def("compute_ess_mean", evaluate_statistic<compute_ess_mean>);
  module.def("compute_mcse", evaluate_statistic<compute_mcse>);
  module.def("compute_split_rhat", evaluate_statistic<compute_split_rhat>);
  module.def("compute_rhat", evaluate_rank_statistic<compute_rank_rhat>);
  module.def("compute_ess_bulk", evaluate_rank_statistic<compute_ess_bulk>);
  module.def("compute_ess_tail", evaluate_ess_tail);
  module.def("compute_min_ess", evaluate_rank_statistic<compute_min_ess>);
  module.def("compute_bgr", evaluate_bgr);
  module.def("compute_hpd", evaluate_hpd);
  module.def("compute_quantiles", evaluate_quantiles);
  module.def("compute_autocorrelation", evaluate_autocorrelation);
  module.def("compute_geweke", evaluate_geweke);
  module.def("compute_raftery_lewis", evaluate_raftery_lewis);
  module.def("compute_basic_diagnostics", compute_basic_diagnostics);
  module.def("summarize_draws", summarize_draws);
}

}  // namespace logitcore::bindings
