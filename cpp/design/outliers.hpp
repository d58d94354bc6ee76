// Gross outliers of a column, such as missing-value codes. docs/methods.md states the rule.
#pragma once

#include <cfloat>
#include <cmath>

#include "base/dense.hpp"

namespace logitcore {

struct Interval {
  double low;
  double high;

  bool operator==(const Interval&) const = default;
  double width() const { return high - low; }
  bool contains(double value) const { return low <= value && value <= high; }
  // Whether its ends differ by rounding error at most.
  bool is_degenerate() const { return width() <= 8 * DBL_EPSILON * std::abs(low); }
};

// The range of the inliers: the narrowest interval that holds three quarters of `total_weight`
// and has no other value within `gap_factor` times its width. It is `extent`, the range of the
// whole column, if there are no outliers. `weights` may be null.
Interval find_inliers(VectorView column, const double* weights, double total_weight,
                      Interval extent, double gap_factor);

}  // namespace logitcore
