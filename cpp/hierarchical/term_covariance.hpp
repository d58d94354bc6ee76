#pragma once

#include <cmath>

#include "base/dense.hpp"

namespace logitcore::hierarchical {

// The prior of every term's covariance matrix, on the standardised scale.
struct CovariancePrior {
  // A standard deviation has the log density -(sd / sd_scale)^sd_power / sd_power, which is
  // half-normal for a power of 2 and exponential for 1.
  double sd_scale;
  double sd_power;
  double lkj_concentration;

  // Minus the derivative of that log density by log(sd).
  double compute_sd_elasticity(double sd) const { return std::pow(sd / sd_scale, sd_power); }
};

constexpr Index count_covariance_parameters(Index width) { return width * (width + 1) / 2; }

// The covariance of one term's effects. Its parameters are the standard deviations, and then by row
// the inverse hyperbolic tangents of the canonical partial correlations (Lewandowski, Kurowicka and
// Joe, 2009), which are unconstrained and independent under the LKJ prior.
class TermCovariance {
 public:
  TermCovariance(Index width, Index level_count, const CovariancePrior& prior);

  void set_parameters(const double* parameters);
  // The lower triangular Cholesky factor.
  const Matrix& factor() const { return factor_; }
  const Matrix& inverse_factor() const { return inverse_factor_; }
  const Matrix& precision() const { return precision_; }

  // The parameters' log prior density, plus the logarithm of the effects' normalising constant.
  double compute_log_density() const;
  // Writes the gradient of that plus a function of the precision, given the function's symmetric
  // gradient by the precision.
  void backpropagate(const Matrix& precision_gradient, double* gradient);

 private:
  // The exponent of 1 - z^2 in the density, for a partial correlation z in this column.
  double get_correlation_exponent(Index column) const;

  double level_count_;
  CovariancePrior prior_;
  Vector sds_;
  Matrix partial_correlations_;
  Matrix complements_;  // sqrt(1 - z^2)
  Matrix factor_, inverse_factor_, precision_, product_, factor_gradient_;
};

}  // namespace logitcore::hierarchical
