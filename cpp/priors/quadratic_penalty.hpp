#pragma once

#include "priors/prior.hpp"

namespace logitcore {

// Minus half of theta' P theta, for the positive semi-definite P = diag(d) + U U' - V V'. It is not
// normalised. U and V have few columns, so P is never formed: a column of U is a dense row of a
// basis, and one of V centres the effects of a factor.
class QuadraticPenalty final : public Prior {
 public:
  QuadraticPenalty(Vector diagonal, Matrix updates, Matrix downdates);

  double log_density(VectorView theta, ExecutionContext& context) const override;
  double differentiate(VectorView theta, Eigen::Ref<Vector> gradient, Matrix* precision,
                       ExecutionContext& context) const override;
  bool has_exact_precision() const override { return true; }
  bool supports_elimination(std::span<const Index> parameters) const override;
  void add_precision(VectorView theta, BorderedMatrix& precision,
                     ExecutionContext& context) const override;

  Index parameter_count() const { return diagonal_.size(); }
  // P vector.
  Vector multiply(VectorView vector) const;
  // The diagonal of P.
  Vector compute_diagonal() const;

 private:
  Vector diagonal_;
  Matrix updates_;
  Matrix downdates_;
};

}  // namespace logitcore
