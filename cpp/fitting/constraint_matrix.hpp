#pragma once

#include <memory>

#include "families/outcome_constraints.hpp"
#include "fitting/glm_model.hpp"

namespace logitcore {

// The matrix with a row per constraint and a column per parameter, which is never formed. A row is
// the constraint's contrast of the predictors, times a scale. A scale of 0 leaves the row out.
class ConstraintMatrix {
 public:
  // The rows of a design.
  ConstraintMatrix(const DesignMatrix& design, Vector row_scales);
  // The constraints that are `is_included`.
  ConstraintMatrix(const GlmLikelihood& likelihood,
                   std::shared_ptr<const OutcomeConstraints> constraints, const Mask& is_included,
                   const Vector& row_scales);

  Index column_count() const { return column_count_; }
  // The number of rows that are not left out, or 1 if there are none.
  double included_count() const { return included_count_; }

  Vector multiply(VectorView theta, ExecutionContext& context) const;
  Vector multiply_transpose(VectorView values, ExecutionContext& context) const;
  BorderedMatrix compute_gram(ExecutionContext& context) const;
  // The products of each included row with `vectors`, but for those within `tolerances`.
  SparseMatrix project(const SparseMatrix& vectors, const Vector& tolerances,
                       const ExecutionContext& context) const;

 private:
  class SumOfSquares;

  // Calls visit(row - rows.first, index of the constraint, its contrast) for the included ones.
  void for_each_constraint(RowRange rows, const auto& visit) const;
  // The same, with the row's value at the predictors `eta` as a fourth argument.
  void for_each_value(RowRange rows, const double* eta, const auto& visit) const;
  void count_dimensions();
  Index predictor_count() const { return std::ssize(designs_); }
  Index padded_row_count() const { return designs_.front().row_count(); }
  double estimate_row_cost() const;

  std::vector<DesignMatrix> designs_;
  std::shared_ptr<const OutcomeConstraints> constraints_;
  Vector scales_;
  Index column_count_ = 0;
  double included_count_ = 0;
};

}  // namespace logitcore
