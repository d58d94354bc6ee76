#include "diagnostics/single_chain.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "diagnostics/autocovariance.hpp"
#include "diagnostics/chains.hpp"
#include "diagnostics/quantile.hpp"
#include "diagnostics/sums.hpp"

namespace logitcore {
namespace {

// The spectral density at zero of the Yule-Walker autoregression with the lowest AIC, divided by
// the length. The Levinson-Durbin recursion gives each order from the one before.
double estimate_variance_of_mean(std::span<const double> window) {
  const auto length = static_cast<double>(window.size());
  const auto max_order = static_cast<Index>(std::min(length - 2, 10 * std::log10(length)));
  Autocovariance autocovariance({window});
  std::vector<double> covariances{autocovariance.compute_at_lag(0)};
  std::vector<double> coefficients;
  double innovation = covariances[0];
  double best_aic = length * std::log(innovation);
  double density = innovation * length / (length - 1);

  for (Index order = 1; order <= max_order; ++order) {
    const double predicted =
        std::inner_product(coefficients.begin(), coefficients.end(), covariances.rbegin(), 0.0);
    const double partial =
        (covariances.emplace_back(autocovariance.compute_at_lag(order)) - predicted) / innovation;
    const std::vector<double> reversed(coefficients.rbegin(), coefficients.rend());
    for (Index i = 0; i < order - 1; ++i) coefficients[i] -= partial * reversed[i];
    coefficients.push_back(partial);
    innovation *= 1 - partial * partial;

    const auto parameter_count = static_cast<double>(order);
    const double aic = length * std::log(innovation) + 2 * parameter_count;
    if (aic < best_aic) {
      best_aic = aic;
      const double gain = 1 / (1 - compute_sum(coefficients));
      density = innovation * length / (length - parameter_count - 1) * gain * gain;
    }
  }
  return density / length;
}

// Counts each pattern of `Width` successive states among every `thin`-th draw. A state is
// one bit, set at or below `threshold`, and the earliest state is the highest bit.
template <unsigned Width>
std::array<double, 1U << Width> count_patterns(std::span<const double> chain, double threshold,
                                               Index thin) {
  std::array<double, 1U << Width> counts{};
  std::size_t pattern = 0;
  for (Index i = 0; i < std::ssize(chain); i += thin) {
    pattern = (2 * pattern + static_cast<std::size_t>(chain[i] <= threshold)) % counts.size();
    if (i >= Index{Width - 1} * thin) ++counts[pattern];
  }
  return counts;
}

// Whether BIC prefers a first-order Markov chain to a second-order one, which has two more
// parameters. Under the first, the outer states of a triple are independent given the middle one.
bool is_first_order(const std::array<double, 8>& triples) {
  double deviance = 0;
  double total = 0;
  for (unsigned pattern = 0; pattern < triples.size(); ++pattern) {
    const double count = triples[pattern];
    if (count == 0) continue;
    const double same_start = count + triples[pattern ^ 0b001U];
    const double same_end = count + triples[pattern ^ 0b100U];
    const double same_middle = same_start + triples[pattern ^ 0b100U] + triples[pattern ^ 0b101U];
    deviance += 2 * count * std::log(count * same_middle / (same_start * same_end));
    total += count;
  }
  return deviance < 2 * std::log(total);
}

}  // namespace

double compute_geweke(std::span<const double> chain, double first, double last) {
  const auto length = static_cast<double>(chain.size());
  const auto early = chain.first(static_cast<std::size_t>(std::ceil(1 + first * (length - 1))));
  const auto late = chain.subspan(static_cast<std::size_t>(length - last * (length - 1)) - 1);
  if (is_constant(early) || is_constant(late)) return undefined;
  return (compute_mean(early) - compute_mean(late)) /
         std::sqrt(estimate_variance_of_mean(early) + estimate_variance_of_mean(late));
}

RunLength compute_raftery_lewis(std::span<const double> chain, double probability, double precision,
                                double tolerance) {
  const double threshold = compute_quantile(copy_sorted(chain), probability);
  for (Index thin = 1; 3 * thin < std::ssize(chain); ++thin) {
    if (!is_first_order(count_patterns<3>(chain, threshold, thin))) continue;

    const auto pairs = count_patterns<2>(chain, threshold, thin);
    const double rate_to_below = pairs[0b01] / (pairs[0b00] + pairs[0b01]);
    const double rate_to_above = pairs[0b10] / (pairs[0b10] + pairs[0b11]);
    const double rate = rate_to_below + rate_to_above;
    const bool is_ergodic = rate_to_below > 0 && rate_to_above > 0 && rate < 2;
    if (!is_ergodic) break;

    const double decay = tolerance * rate / std::max(rate_to_below, rate_to_above);
    const double burn_in = std::max(0.0, std::ceil(std::log(decay) / std::log(std::abs(1 - rate))));
    const double variance = (2 - rate) * rate_to_below * rate_to_above / (rate * rate * rate);
    return {.burn_in = burn_in * static_cast<double>(thin),
            .total = (burn_in + std::ceil(variance * precision)) * static_cast<double>(thin)};
  }
  return {.burn_in = undefined, .total = undefined};
}

}  // namespace logitcore
