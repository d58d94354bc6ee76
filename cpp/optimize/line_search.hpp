#pragma once

#include <algorithm>

#include "base/dense.hpp"

namespace logitcore {

// Rounding error in an objective, relative to the size of its terms.
constexpr double relative_rounding_error = 1e-14;

// Halves `step` from `point` until try_step(step) accepts it. Returns whether that happened.
bool halve_until_accepted(const Vector& point, Vector step, const auto& try_step) {
  constexpr int max_halvings = 60;
  // Where all weights underflow the step is huge, so its length is capped.
  const double max_step_length = 10 * (1 + point.lpNorm<Eigen::Infinity>());
  step *= std::min(1.0, max_step_length / step.lpNorm<Eigen::Infinity>());
  for (int halvings = 0; halvings < max_halvings; ++halvings, step /= 2) {
    if (try_step(step)) return true;
  }
  return false;
}

}  // namespace logitcore
