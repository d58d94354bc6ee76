#include "hierarchical/term_covariance.hpp"

namespace logitcore::hierarchical {

TermCovariance::TermCovariance(Index width, Index level_count, const CovariancePrior& prior)
    : level_count_(static_cast<double>(level_count)),
      prior_(prior),
      sds_(width),
      partial_correlations_(Matrix::Zero(width, width)),
      complements_(partial_correlations_),
      factor_(partial_correlations_),
      inverse_factor_(partial_correlations_),
      precision_(partial_correlations_),
      product_(partial_correlations_),
      factor_gradient_(partial_correlations_) {}

void TermCovariance::set_parameters(const double* parameters) {
  const Index width = sds_.size();
  const double* correlation_parameter = parameters + width;
  for (Index i = 0; i < width; ++i) {
    double residual_sd = sds_[i] = parameters[i];
    for (Index j = 0; j < i; ++j, ++correlation_parameter) {
      partial_correlations_(i, j) = std::tanh(*correlation_parameter);
      complements_(i, j) = 1 / std::cosh(*correlation_parameter);
      factor_(i, j) = residual_sd * partial_correlations_(i, j);
      residual_sd *= complements_(i, j);
    }
    factor_(i, i) = residual_sd;
    inverse_factor_(i, i) = 1 / residual_sd;
    for (Index j = 0; j < i; ++j) {
      double sum = 0;
      for (Index k = j; k < i; ++k) sum += factor_(i, k) * inverse_factor_(k, j);
      inverse_factor_(i, j) = -sum / residual_sd;
    }
  }
  precision_ = inverse_factor_.transpose().lazyProduct(inverse_factor_);
}

double TermCovariance::get_correlation_exponent(Index column) const {
  return prior_.lkj_concentration +
         (static_cast<double>(sds_.size() - 2 - column) - level_count_) / 2;
}

double TermCovariance::compute_log_density() const {
  double sum = 0;
  for (Index i = 0; i < sds_.size(); ++i) {
    sum -=
        level_count_ * std::log(sds_[i]) + prior_.compute_sd_elasticity(sds_[i]) / prior_.sd_power;
    for (Index j = 0; j < i; ++j)
      sum += 2 * get_correlation_exponent(j) * std::log(complements_(i, j));
  }
  return sum;
}

void TermCovariance::backpropagate(const Matrix& precision_gradient, double* gradient) {
  product_ = precision_gradient.lazyProduct(inverse_factor_.transpose());
  factor_gradient_ = -2 * precision_.lazyProduct(product_);
  const Index width = sds_.size();
  double* by_correlation = gradient + width;
  for (Index i = 0; i < width; by_correlation += i++) {
    // The derivative by the logarithm of a common factor on the entries of row i after column j.
    double by_log_scale = factor_gradient_(i, i) * factor_(i, i);
    double residual_sd = factor_(i, i);
    for (Index j = i - 1; j >= 0; --j) {
      const double complement = complements_(i, j);
      by_correlation[j] =
          factor_gradient_(i, j) * residual_sd * complement -
          partial_correlations_(i, j) * (by_log_scale + 2 * get_correlation_exponent(j));
      by_log_scale += factor_gradient_(i, j) * factor_(i, j);
      residual_sd /= complement;
    }
    gradient[i] = (by_log_scale - level_count_ - prior_.compute_sd_elasticity(sds_[i])) / sds_[i];
  }
}

}  // namespace logitcore::hierarchical
