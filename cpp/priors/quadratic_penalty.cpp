#include "priors/quadratic_penalty.hpp"

#include <utility>

namespace logitcore {

QuadraticPenalty::QuadraticPenalty(Vector diagonal, Matrix updates, Matrix downdates)
    : diagonal_(std::move(diagonal)),
      updates_(std::move(updates)),
      downdates_(std::move(downdates)) {}

Vector QuadraticPenalty::multiply(VectorView vector) const {
  Vector product = diagonal_.cwiseProduct(vector);
  product.noalias() += updates_ * (updates_.transpose() * vector);
  product.noalias() -= downdates_ * (downdates_.transpose() * vector);
  return product;
}

Vector QuadraticPenalty::compute_diagonal() const {
  return diagonal_ + updates_.rowwise().squaredNorm() - downdates_.rowwise().squaredNorm();
}

double QuadraticPenalty::log_density(VectorView theta, ExecutionContext& /*context*/) const {
  return -theta.dot(multiply(theta)) / 2;
}

double QuadraticPenalty::differentiate(VectorView theta, Eigen::Ref<Vector> gradient,
                                       Matrix* precision, ExecutionContext& context) const {
  if (precision != nullptr) {
    BorderedMatrix dense{.corner = std::move(*precision)};
    add_precision(theta, dense, context);
    *precision = std::move(dense.corner);
  }
  const Vector product = multiply(theta);
  gradient -= product;
  return -theta.dot(product) / 2;
}

bool QuadraticPenalty::supports_elimination(std::span<const Index> parameters) const {
  return (updates_(parameters, Eigen::all).array() == 0).all();
}

void QuadraticPenalty::add_precision(VectorView /*theta*/, BorderedMatrix& precision,
                                     ExecutionContext& context) const {
  for (Index j = 0; j < diagonal_.size(); ++j) precision(j, j) += diagonal_[j];
  precision.add_outer_products(updates_, context);
  precision.subtract_outer_products(downdates_, context);
}

}  // namespace logitcore
