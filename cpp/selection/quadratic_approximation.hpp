#pragma once

#include <vector>

#include "selection/model_space.hpp"

namespace logitcore {

// slope' theta - theta' H theta / 2: the quadratic that has the log likelihood's mean gradient and
// curvature over some points. It covers all parameters, those that are zero in the points too.
//
// With many parameters, only the columns of H that the points use most are kept, and any other
// entry costs a pass over the rows.
class QuadraticApproximation {
 public:
  QuadraticApproximation(SelectionTarget target, MatrixView points, ExecutionContext& context);

  double slope(Index j) const { return slopes_[j]; }
  const Vector& diagonal() const { return diagonal_; }
  double curvature(Index i, Index j) const {
    if (table_column_[i] != absent) return table_(j, table_column_[i]);
    if (table_column_[j] != absent) return table_(i, table_column_[j]);
    return compute_curvature(i, j);
  }

 private:
  static constexpr Index absent = -1;

  Buffer<double> average_rows(MatrixView points, ExecutionContext& context);
  void apply_sign_constraints(const Vector& centre, Buffer<double>& scores,
                              const ExecutionContext& context);
  void compute_slopes(const Vector& centre, Buffer<double> scores, ExecutionContext& context);
  void cache_columns(const std::vector<Index>& parameters, ExecutionContext& context);
  const double* weights(Index predictor, Index other) const;
  double compute_curvature(Index i, Index j) const;

  const GlmLikelihood* likelihood_;
  Buffer<double> weights_;  // All rows of one pair of predictors, then of the next.
  Vector slopes_;
  Vector diagonal_;
  Matrix table_;
  std::vector<Index> table_column_;
};

}  // namespace logitcore
