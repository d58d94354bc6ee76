#pragma once

#include <algorithm>

#include "base/dense.hpp"

namespace logitcore {

// A column x becomes (x - shift) / scale, whose largest magnitude is `max_abs`, or `inlier_max_abs`
// without its outliers.
struct ColumnScale {
  double shift;
  double scale;
  double max_abs;
  double inlier_max_abs;
  bool is_two_valued;
};

// Fractional weights may add up to less than 2, which the divisor n - 1 requires.
inline double compute_sample_variance(double sum_of_squares, double total_weight) {
  return sum_of_squares / std::max(total_weight - 1, total_weight / 2);
}

// In place: two values are mapped to 0 and 1; any other column that varies is centred and divided
// by its standard deviation. Without `centre` nothing is shifted. Weights, which may be null,
// count as repeated rows. Outliers, which `find_inliers` defines by `gap_factor`, do not affect the
// shift or scale; with a `gap_factor` of 0 there are none.
ColumnScale standardize(Eigen::Ref<Vector> column, const double* weights, bool centre,
                        double gap_factor);

}  // namespace logitcore
