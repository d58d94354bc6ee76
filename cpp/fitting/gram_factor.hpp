#pragma once

#include <memory>

#include "fitting/sparse_algebra.hpp"
#include "linalg/bordered_matrix.hpp"

namespace logitcore {

// The Cholesky factor of a Gram matrix without its suspect columns: those that nearly depend on
// the eliminated columns and on the earlier others. A suspect's position counts the others only.
class GramFactor {
 public:
  // A pivot is too small if it is at most `min_ratios` times its diagonal entry, or `min_squares`.
  GramFactor(BorderedMatrix gram, const Vector& min_ratios, const Vector& min_squares,
             ExecutionContext& context);

  // The eliminated columns whose squared norm is at most `min_squares`.
  const Indices& zero_columns() const { return zero_columns_; }
  const Indices& suspect_positions() const { return suspect_positions_; }
  Index position_count() const { return gram_.corner.rows(); }
  Index get_column(Index position) const { return partition_->retained[position]; }
  double get_squared_norm(Index position) const { return gram_.corner(position, position); }
  // The least ratio of a pivot to its diagonal entry, over all columns.
  double min_pivot() const { return min_pivot_; }

  // Solves the normal equations of the eliminated columns and of the others before position `end`.
  Vector solve(VectorView right_side, Index end, ExecutionContext& context) const;
  // The combination that gives the residual of the column at `position` on those before it.
  Vector compute_residual_combination(Index position, ExecutionContext& context) const;

 private:
  void factorize(const Vector& min_ratios, const Vector& min_squares, ExecutionContext& context);

  BorderedMatrix gram_;
  std::shared_ptr<const Partition> partition_;
  Vector inverse_diagonal_;  // Padded like the border; 0 for a zero column.
  Matrix lower_;             // A suspect's column is zero, but for an infinite diagonal entry.
  Index accepted_end_ = 0;
  Indices zero_columns_;
  Indices suspect_positions_;
  double min_pivot_ = 1;
};

}  // namespace logitcore
