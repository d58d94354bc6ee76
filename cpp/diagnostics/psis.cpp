#include "diagnostics/psis.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/sort.hpp"
#include "diagnostics/chains.hpp"
#include "diagnostics/sums.hpp"

namespace logitcore {
namespace {

constexpr Index min_tail_length = 5;
// Sums and reciprocals of ratios up to this value neither overflow nor underflow.
constexpr double max_ratio = 1e280;

// The maximum likelihood shape for a given theta = -shape / scale: the mean of log(1 - theta x).
// The factors are multiplied, with one logarithm per block that cannot overflow or underflow.
double compute_profile_shape(std::span<const double> sorted, double theta) {
  constexpr double safe_log_range = 700;
  constexpr Index lanes = 8;
  const Index count = std::ssize(sorted);
  const double max_abs_log = std::abs(std::log1p(-theta * sorted.back()));
  const auto block = static_cast<Index>(
      std::fmax(1, std::fmin(safe_log_range / max_abs_log, static_cast<double>(count))));

  double sum = 0;
  for (Index start = 0; start < count; start += block) {
    const auto values = sorted.subspan(start, std::min(block, count - start));
    std::array<double, lanes> partial;
    partial.fill(1);
    Index i = 0;
    for (; i + lanes <= std::ssize(values); i += lanes) {
      for (Index lane = 0; lane < lanes; ++lane) partial[lane] *= 1 - theta * values[i + lane];
    }
    double product = 1;
    for (; i < std::ssize(values); ++i) product *= 1 - theta * values[i];
    for (const double factor : partial) product *= factor;
    sum += std::log(product);
  }
  return sum / static_cast<double>(count);
}

// P(X > x) = (1 + shape x / scale)^(-1 / shape).
struct GeneralizedPareto {
  double shape;
  double scale;
};

// Zhang and Stephens's (2009) estimate from ascending, non-negative values, with the shape shrunk
// towards 0.5 by the weak prior of Vehtari, Simpson, Gelman, Yao and Gabry (2024). The shape is NaN
// if a quarter of the values are zero.
GeneralizedPareto fit_generalized_pareto(std::span<const double> sorted) {
  const auto count = static_cast<double>(sorted.size());
  const double quartile = sorted[(sorted.size() + 2) / 4 - 1];
  if (quartile <= 0) return {.shape = undefined, .scale = undefined};

  // Theta is its posterior mean over a grid of the prior's quantiles.
  const Index grid_size = 30 + static_cast<Index>(std::sqrt(count));
  std::vector<double> thetas(grid_size);
  std::vector<double> weights(grid_size);
  for (Index j = 0; j < grid_size; ++j) {
    const double spread =
        std::sqrt(static_cast<double>(grid_size) / (static_cast<double>(j) + 0.5));
    thetas[j] = 1 / sorted.back() + (1 - spread) / (3 * quartile);
    const double shape = compute_profile_shape(sorted, thetas[j]);
    const double inverse_scale = shape == 0 ? 1 / compute_mean(sorted) : -thetas[j] / shape;
    weights[j] = count * (std::log(inverse_scale) - shape - 1);
  }
  const double max_log_weight = std::ranges::max(weights);
  for (double& weight : weights) weight = std::exp(weight - max_log_weight);
  const double theta =
      sum_terms(grid_size, [&](Index j) { return thetas[j] * weights[j]; }) / compute_sum(weights);

  constexpr double prior_count = 10;
  const double shape = compute_profile_shape(sorted, theta);
  return {.shape = (count * shape + prior_count * 0.5) / (count + prior_count),
          .scale = -shape / theta};
}

Index compute_tail_length(double draw_count, double relative_efficiency) {
  return static_cast<Index>(
      std::ceil(std::min(0.2 * draw_count, 3 * std::sqrt(draw_count / relative_efficiency))));
}

}  // namespace

Psis::Psis(Index draw_count, double relative_efficiency)
    : tail_length_(compute_tail_length(static_cast<double>(draw_count), relative_efficiency)),
      log_survival_(tail_length_),
      ratios_(draw_count),
      candidates_(draw_count),
      excesses_(tail_length_) {
  const auto tail_length = static_cast<double>(tail_length_);
  for (Index i = 0; i < tail_length_; ++i)
    log_survival_[i] = std::log1p(-(static_cast<double>(i) + 0.5) / tail_length);
}

std::optional<RowLoo> Psis::from_likelihood(std::span<const double> likelihood) {
  std::ranges::transform(likelihood, ratios_.begin(), [](double value) { return 1 / value; });
  if (!(compute_sum(ratios_) < max_ratio)) return std::nullopt;
  return smooth_ratios(0, std::log(compute_mean(likelihood)));
}

RowLoo Psis::from_log_likelihood(std::span<const double> log_likelihood) {
  const auto range = std::ranges::minmax(log_likelihood);
  std::ranges::transform(log_likelihood, ratios_.begin(),
                         [&](double value) { return std::exp(range.min - value); });
  const Index draw_count = std::ssize(ratios_);
  if (range.max - range.min < std::log(max_ratio)) {
    const double sum = sum_terms(draw_count, [&](Index i) { return 1 / ratios_[i]; });
    return smooth_ratios(range.min, range.min + std::log(sum / static_cast<double>(draw_count)));
  }
  const double sum =
      sum_terms(draw_count, [&](Index i) { return std::exp(log_likelihood[i] - range.max); });
  return smooth_ratios(range.min, range.max + std::log(sum / static_cast<double>(draw_count)));
}

std::span<const double> Psis::select_tail() {
  // Split the draws into twice as many groups as values are required. Half of the groups' maxima
  // are at least their median, so that threshold selects enough ratios, and rarely many more.
  const Index draw_count = std::ssize(ratios_);
  const Index requested_count = tail_length_ + 1;
  const Index group_count = 2 * requested_count;
  const auto maxima = std::span(candidates_).first(group_count);
  std::copy_n(ratios_.begin(), group_count, maxima.begin());
  for (Index start = group_count; start < draw_count; start += group_count) {
    const Index size = std::min(group_count, draw_count - start);
    for (Index i = 0; i < size; ++i) maxima[i] = std::max(maxima[i], ratios_[start + i]);
  }
  radix_sort(maxima);
  const double threshold = maxima[group_count - requested_count];

  Index candidate_count = 0;
  for (const double ratio : ratios_) {
    candidates_[candidate_count] = ratio;
    candidate_count += static_cast<Index>(ratio >= threshold);
  }
  const auto largest = std::span(candidates_).first(candidate_count);
  radix_sort(largest);
  return largest.last(requested_count);
}

RowLoo Psis::smooth_ratios(double log_scale, double lpd) {
  const auto draw_count = static_cast<double>(ratios_.size());
  const double raw_total = compute_sum(ratios_);
  const double raw_elpd = log_scale + std::log(draw_count / raw_total);
  const RowLoo unsmoothed{
      .elpd_loo = raw_elpd, .lpd = lpd, .pareto_k = lpd - raw_elpd < 1e-12 ? 0 : HUGE_VAL};
  if (tail_length_ < min_tail_length || !std::isfinite(raw_total)) return unsmoothed;

  const auto selected = select_tail();
  const double cutoff = selected.front();
  const auto tail = selected.subspan(1);
  if (cutoff * max_ratio < tail.back()) return unsmoothed;
  std::ranges::transform(tail, excesses_.begin(), [=](double ratio) { return ratio - cutoff; });
  const auto [shape, scale] = fit_generalized_pareto(excesses_);
  if (!std::isfinite(shape * scale)) return unsmoothed;

  // elpd = log(sum(weight * likelihood) / sum(weight)). Outside the tail a weight is its ratio, so
  // each product is 1. Capping the ratios, not subtracting the tail's, avoids a cancellation.
  const auto tail_length = static_cast<double>(tail_length_);
  double products = draw_count - tail_length;
  double weights =
      sum_terms(std::ssize(ratios_), [&](Index i) { return std::min(ratios_[i], cutoff); });
  for (Index i = 0; i < tail_length_; ++i) {
    const double quantile = scale * std::expm1(-shape * log_survival_[i]) / shape;
    const double excess = std::fmin(quantile, excesses_.back());
    weights += excess;
    products += (cutoff + excess) / tail[i];
  }
  return {.elpd_loo = log_scale + std::log(products / weights), .lpd = lpd, .pareto_k = shape};
}

}  // namespace logitcore
