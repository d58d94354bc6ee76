#include "diagnostics/convergence.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "diagnostics/autocovariance.hpp"
#include "diagnostics/quantile.hpp"
#include "diagnostics/sums.hpp"

namespace logitcore {
namespace {

bool is_ess_defined(const Chains& chains) {
  return chains.length() >= min_draws_for_ess && !has_constant_sequence(chains.view_halves());
}

// The draw count divided by the autocorrelation time, by Geyer's (1992) initial monotone sequence:
// autocorrelations are added in pairs, forced to be non-increasing, while the pairs are positive.
double compute_ess(const Sequences& sequences) {
  const auto length = static_cast<double>(sequences.front().size());
  Autocovariance autocovariance(sequences);
  const double lag_zero = autocovariance.compute_at_lag(0);
  const double within = lag_zero * length / (length - 1);
  const double total = lag_zero + compute_moments(autocovariance.means()).variance;
  if (!std::isnormal(total)) return undefined;
  const auto compute_correlation = [&](Index lag) {
    return 1 - (within - autocovariance.compute_at_lag(lag)) / total;
  };

  const Index max_lag = std::ssize(sequences.front()) - 5;
  double even = 1;
  double pair = even + compute_correlation(1);
  double min_pair = pair;
  double autocorrelation_time = -1;
  for (Index lag = 0; lag < max_lag && pair > 0; lag += 2) {
    min_pair = std::min(min_pair, pair);
    autocorrelation_time += 2 * min_pair;
    even = compute_correlation(lag + 2);
    pair = even + compute_correlation(lag + 3);
  }
  // Stan's two refinements for antithetic chains: the next even lag counts once, and the time has a
  // lower bound.
  if (even > 0 || pair >= 0) autocorrelation_time += even;
  const double draw_count = length * static_cast<double>(sequences.size());
  return draw_count / std::max(autocorrelation_time, 1 / std::log10(draw_count));
}

double compute_quantile_ess(const Chains& chains, double threshold) {
  Chains is_below(chains.chain_count(), chains.length());
  std::ranges::transform(chains.pooled(), is_below.pooled().begin(),
                         [=](double draw) { return draw <= threshold ? 1.0 : 0.0; });
  return compute_ess(is_below.view_halves());
}

}  // namespace

// sqrt(((n - 1) / n W + B / n) / W), where B / n is the variance of the sequences' means.
double compute_bgr(const Sequences& sequences) {
  if (sequences.size() < 2 || has_constant_sequence(sequences)) return undefined;
  std::vector<double> means;
  double within = 0;
  for (const auto sequence : sequences) {
    const Moments moments = compute_moments(sequence);
    means.push_back(moments.mean);
    within += moments.variance / static_cast<double>(sequences.size());
  }
  const auto length = static_cast<double>(sequences.front().size());
  return std::sqrt((length - 1) / length + compute_moments(means).variance / within);
}

double compute_split_rhat(const Chains& chains) { return compute_bgr(chains.view_halves()); }

double compute_rank_rhat(const Chains& chains, const Ranks& ranks) {
  if (has_constant_sequence(chains.view_halves())) return undefined;
  // Two-valued draws can all be equally far from their median; fmax then skips the folded NaN.
  return std::fmax(compute_split_rhat(ranks.compute_normalized()),
                   compute_split_rhat(ranks.compute_folded()));
}

double compute_ess_mean(const Chains& chains) {
  return is_ess_defined(chains) ? compute_ess(chains.view_halves()) : undefined;
}

double compute_ess_bulk(const Chains& chains, const Ranks& ranks) {
  return is_ess_defined(chains) ? compute_ess(ranks.compute_normalized().view_halves()) : undefined;
}

double compute_ess_tail(const Chains& chains, std::span<const double> sorted) {
  if (!is_ess_defined(chains)) return undefined;
  const double lower = compute_quantile_ess(chains, compute_quantile(sorted, 0.05));
  const double upper = compute_quantile_ess(chains, compute_quantile(sorted, 0.95));
  return std::isunordered(lower, upper) ? undefined : std::min(lower, upper);
}

double compute_mcse(const Chains& chains) {
  return std::sqrt(compute_moments(chains.pooled()).variance / compute_ess_mean(chains));
}

}  // namespace logitcore
