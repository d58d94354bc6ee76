#include "diagnostics/quantile.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/sort.hpp"

namespace logitcore {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr Index sample_size = 128;

// Bounds from a sample that contain the quantile with high probability (Floyd and Rivest, 1975).
std::pair<double, double> bracket_quantile(std::span<const double> values, double probability) {
  if (std::ssize(values) < 4 * sample_size) return {-infinity, infinity};
  std::array<double, sample_size> sample{};
  for (Index i = 0; i < sample_size; ++i) sample[i] = values[i * std::ssize(values) / sample_size];
  const double centre = probability * sample_size;
  const double margin = 1.5 + 2 * std::sqrt(centre * (1 - probability));
  const auto select_order_statistic = [&](double rank) {
    if (rank < 0 || rank >= sample_size) return std::copysign(infinity, rank);
    const auto nth = sample.begin() + static_cast<Index>(rank);
    std::ranges::nth_element(sample, nth);
    return *nth;
  };
  return {select_order_statistic(centre - margin), select_order_statistic(centre + margin)};
}

}  // namespace

std::vector<double> copy_sorted(std::span<const double> values) {
  std::vector<double> sorted(values.begin(), values.end());
  radix_sort(sorted);
  return sorted;
}

double compute_quantile(std::span<const double> sorted, double probability) {
  const std::size_t last = sorted.size() - 1;
  const double rank = probability * static_cast<double>(last);
  const auto index = static_cast<std::size_t>(rank);
  return std::lerp(sorted[index], sorted[std::min(index + 1, last)], rank - std::floor(rank));
}

double compute_median(std::span<const double> sorted) {
  return std::midpoint(sorted[(sorted.size() - 1) / 2], sorted[sorted.size() / 2]);
}

std::pair<double, double> compute_hpd(std::span<const double> sorted, double level) {
  const Index count = std::ssize(sorted);
  const Index requested_gaps = std::llrint(level * static_cast<double>(count));
  const Index gaps = std::min(std::max<Index>(requested_gaps, 1), count - 1);
  Index start = 0;
  for (Index i = 1; i + gaps < count; ++i) {
    if (sorted[i + gaps] - sorted[i] < sorted[start + gaps] - sorted[start]) start = i;
  }
  return {sorted[start], sorted[start + gaps]};
}

double select_quantile(std::span<const double> values, double probability,
                       std::vector<double>& scratch) {
  const double fractional_rank = probability * static_cast<double>(values.size() - 1);
  const auto rank = static_cast<Index>(fractional_rank);
  const Index next_rank = std::min(rank + 1, std::ssize(values) - 1);
  scratch.resize(values.size());

  auto [low, high] = bracket_quantile(values, probability);
  while (true) {
    Index below_count = 0;
    Index inside_count = 0;
    for (const double value : values) {
      scratch[inside_count] = value;
      below_count += static_cast<Index>(value < low);
      inside_count += static_cast<Index>(value >= low) & static_cast<Index>(value <= high);
    }
    if (below_count > rank) {
      low = -infinity;
    } else if (below_count + inside_count <= next_rank) {
      high = infinity;
    } else {
      const auto nth = scratch.begin() + (rank - below_count);
      const auto end = scratch.begin() + inside_count;
      std::nth_element(scratch.begin(), nth, end);
      const double next = next_rank > rank ? *std::min_element(nth + 1, end) : *nth;
      return std::lerp(*nth, next, fractional_rank - static_cast<double>(rank));
    }
  }
}

}  // namespace logitcore
