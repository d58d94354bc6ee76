#pragma once

#include "base/dense.hpp"
#include "base/execution_context.hpp"

namespace logitcore {

// A = L L' for a positive semi-definite A, of which only the lower triangle is read. A pivot below
// `pivot_floor` is raised to it, so a singular A still gives finite ascent directions. A method
// that takes a context uses its threads and can be cancelled, with the same result.
class Cholesky {
 public:
  // Relative to the pivot's diagonal entry.
  static constexpr double pivot_floor = 1e-14;
  // The smallest diagonal entry that a pivot is compared with.
  static constexpr double min_diagonal = 1e-200;

  Cholesky() = default;
  explicit Cholesky(Matrix matrix);
  Cholesky(Matrix matrix, ExecutionContext& context);
  // For a Schur complement, whose pivots are compared with the `diagonal` before the elimination.
  Cholesky(Matrix matrix, const Vector& diagonal, ExecutionContext& context);

  Index size() const { return lower_.rows(); }
  // The minimum ratio of a pivot to its diagonal entry: 1 if A is diagonal, about 0 if singular.
  double min_pivot() const { return min_pivot_; }
  bool is_singular() const { return min_pivot_ <= pivot_floor; }

  Matrix lower() const { return lower_.triangularView<Eigen::Lower>(); }
  // Both triangles of A, with any raised pivots.
  Matrix matrix() const;
  double compute_log_determinant() const;
  Vector solve(Vector right_side) const;
  // L^-1 b and L'^-1 b, the two halves of `solve`.
  void solve_lower(Eigen::Ref<Vector> right_side) const;
  void solve_upper(Eigen::Ref<Vector> right_side) const;
  // The upper triangular R with R R' = A^-1.
  Matrix compute_inverse_factor() const;
  Matrix compute_inverse_factor(ExecutionContext& context) const;

 private:
  void factorize(Vector diagonal, ExecutionContext& context);

  Matrix lower_;
  double min_pivot_ = 1;
};

// The multiplications of a factorisation.
inline double estimate_cholesky_cost(Index size) {
  return static_cast<double>(size) * static_cast<double>(size * size) / 6;
}

}  // namespace logitcore
