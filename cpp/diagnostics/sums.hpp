#pragma once

#include <array>
#include <numeric>
#include <span>

#include "base/index.hpp"

namespace logitcore {

// term(0) + ... + term(count - 1). The compiler may not reorder one running sum, but it can
// vectorise several.
double sum_terms(Index count, auto term) {
  constexpr Index lanes = 8;
  std::array<double, lanes> partial{};
  const Index blocks = count / lanes;
  for (Index block = 0; block < blocks; ++block) {
    for (Index lane = 0; lane < lanes; ++lane) partial[lane] += term(block * lanes + lane);
  }
  double total = std::accumulate(partial.begin(), partial.end(), 0.0);
  for (Index i = blocks * lanes; i < count; ++i) total += term(i);
  return total;
}

struct Moments {
  double mean;
  double variance;  // with n - 1 in the denominator
};

inline double compute_sum(std::span<const double> values) {
  return sum_terms(std::ssize(values), [=](Index i) { return values[i]; });
}

inline double compute_mean(std::span<const double> values) {
  return compute_sum(values) / static_cast<double>(values.size());
}

inline Moments compute_moments(std::span<const double> values) {
  const double mean = compute_mean(values);
  const double sum_of_squares = sum_terms(
      std::ssize(values), [=](Index i) { return (values[i] - mean) * (values[i] - mean); });
  return {.mean = mean, .variance = sum_of_squares / (static_cast<double>(values.size()) - 1)};
}

}  // namespace logitcore
