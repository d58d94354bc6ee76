#pragma once

#include <span>
#include <stdexcept>

#include "base/dense.hpp"
#include "base/execution_context.hpp"
#include "linalg/bordered_matrix.hpp"

namespace logitcore {

class LinearPrior;

// A prior, or a penalty, on the standardised coefficients. Proper priors are normalised.
class Prior {
 public:
  virtual ~Prior() = default;

  virtual double log_density(VectorView theta, ExecutionContext& context) const = 0;

  // Returns the log density, and adds to `gradient` and to the lower triangle of `precision`,
  // which may be null. The precision is positive semi-definite.
  virtual double differentiate(VectorView theta, Eigen::Ref<Vector> gradient, Matrix* precision,
                               ExecutionContext& context) const = 0;
  // Whether that precision is minus the Hessian, rather than an approximation to it.
  virtual bool has_exact_precision() const = 0;
  // Whether `add_precision` accepts a matrix with these parameters as its diagonal block.
  virtual bool supports_elimination(std::span<const Index> /*parameters*/) const { return false; }
  virtual void add_precision(VectorView /*theta*/, BorderedMatrix& /*precision*/,
                             ExecutionContext& /*context*/) const {
    throw std::logic_error("add_precision requires supports_elimination");
  }
  // Whether the density has heavier tails than a Gaussian, as every non-normal scale mixture does.
  virtual bool has_heavy_tails() const { return false; }
  // The prior as a scale mixture of normals, which Gibbs sampling needs; null if it is not one.
  virtual const LinearPrior* scale_mixture() const { return nullptr; }

  // The change in the log density when theta[parameter] moves by `step`.
  virtual double compute_log_ratio(const Vector& theta, Index parameter, double step,
                                   ExecutionContext& context) const {
    Vector shifted = theta;
    shifted[parameter] += step;
    return log_density(shifted, context) - log_density(theta, context);
  }
};

}  // namespace logitcore
