#pragma once

#include <memory>

#include "linalg/bordered_matrix.hpp"
#include "linalg/cholesky.hpp"

namespace logitcore {

// A covariance matrix S S' + diag(`independent_sds`)^2, where S is `shared`.
struct CovarianceFactor {
  Matrix shared;
  Vector independent_sds;  // Zero except at eliminated indices; empty if there are none.
};

// The Cholesky factorisation of a positive semi-definite `BorderedMatrix` A. It eliminates the
// diagonal block first, and factorises the Schur complement of that block. Pivots are raised as in
// `Cholesky`.
class BorderedCholesky {
 public:
  BorderedCholesky() = default;
  BorderedCholesky(BorderedMatrix matrix, ExecutionContext& context);

  Index size() const { return dense_size() + diagonal_.size(); }
  // The size of the Schur complement.
  Index dense_size() const { return schur_.size(); }
  double min_pivot() const { return min_pivot_; }
  bool is_singular() const { return min_pivot_ <= Cholesky::pivot_floor; }

  double compute_log_determinant() const;
  Vector solve(Vector right_side) const;
  // A^-1, with a shared column per retained index and per downdate.
  CovarianceFactor compute_covariance_factor(ExecutionContext& context) const;

  // The methods below need memory for size() x size() values.

  // Both triangles of A, with any raised pivots.
  Matrix matrix() const;
  // An R with R R' = A^-1. It is square unless there are downdates, and upper triangular if nothing
  // is eliminated.
  Matrix compute_inverse_factor() const;
  Matrix compute_inverse_factor(ExecutionContext& context) const;

 private:
  // out += scale border' diag(diagonal)^-1 border, in the lower triangle.
  void add_border_gram(double scale, Matrix& out, const ExecutionContext& context) const;
  // Ignores the downdates.
  Vector solve_bordered(Vector right_side) const;

  std::shared_ptr<const Partition> partition_;
  Vector diagonal_;
  std::shared_ptr<const DesignMatrix> border_;
  Cholesky schur_;
  Matrix downdates_;
  // By Woodbury's identity, the downdates add U U' to the inverse, where U is `inverse_updates_`.
  Cholesky capacitance_;
  Matrix inverse_updates_;
  double min_pivot_ = 1;
};

}  // namespace logitcore
