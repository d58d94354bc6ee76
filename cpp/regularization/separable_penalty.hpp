#pragma once

#include <algorithm>
#include <cmath>

#include "design/outliers.hpp"

namespace logitcore {

// One coordinate's penalty, strength (l1 |b| + l2 b^2 / 2), and its bounds.
struct CoordinatePenalty {
  double l1;
  double l2;
  double lower;
  double upper;

  double clip(double value) const { return std::clamp(value, lower, upper); }
  bool is_fixed() const { return lower == upper; }
  // Whether the objective is differentiable in this coordinate at `value`.
  bool is_free(double value) const {
    return lower < value && value < upper && (value != 0 || l1 == 0);
  }

  // The change at unit strength, without the cancellation of two totals.
  double compute_change(double from, double to) const {
    return l1 * (std::abs(to) - std::abs(from)) + l2 * (to - from) * (to + from) / 2;
  }

  // The objective's subgradient of least magnitude, given the loss's `gradient`. It is 0 if and
  // only if the coordinate meets its optimality (KKT) condition.
  double compute_slope(double value, double gradient, double strength) const {
    const double smooth = gradient + strength * l2 * value, threshold = strength * l1;
    const double right = smooth + (value >= 0 ? threshold : -threshold);
    if (right < 0 && value < upper) return right;
    const double left = smooth + (value > 0 ? threshold : -threshold);
    return left > 0 && value > lower ? left : 0;
  }

  // The interval without a kink into which a descent against `slope` moves from `value`.
  Interval find_smooth_interval(double value, double slope) const {
    if (l1 == 0) return {.low = lower, .high = upper};
    if (value > 0 || (value == 0 && slope < 0)) return {.low = std::max(lower, 0.0), .high = upper};
    return {.low = lower, .high = std::min(upper, 0.0)};
  }

  // The minimum of the penalty plus a quadratic with this gradient and curvature at `value`.
  double minimize(double value, double gradient, double curvature, double strength) const {
    const double pull = curvature * value - gradient, threshold = strength * l1;
    const double shrunk = pull - std::clamp(pull, -threshold, threshold);
    return clip(shrunk / (curvature + strength * l2));
  }
};

}  // namespace logitcore
