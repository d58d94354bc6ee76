#pragma once

#include <memory>

#include "density/cached_predictors.hpp"
#include "density/glm_likelihood.hpp"

namespace logitcore {

// A copy of some rows of a likelihood.
class GatheredRows {
 public:
  GatheredRows(const GlmLikelihood& source, RowSelection rows);
  GatheredRows(const GatheredRows&) = delete;
  GatheredRows& operator=(const GatheredRows&) = delete;

  const GlmLikelihood& likelihood() const { return likelihood_; }

 private:
  Buffer<double> offset_;
  GlmLikelihood likelihood_;
};

// The change in the predictors of `rows` that `step` causes, in the layout of `Family`.
void compute_eta_changes(const GlmLikelihood& likelihood, VectorView step, RowRange rows,
                         double* out);

// A symmetric matrix, in the format of the product kernels.
class SymmetricOperator {
 public:
  // Reads the lower triangle.
  explicit SymmetricOperator(const Matrix& matrix)
      : columns_(Matrix(matrix.selfadjointView<Eigen::Lower>())) {}

  // The products, in `scratch`.
  Eigen::Map<Matrix, 0, Eigen::OuterStride<>> multiply(MatrixView vectors,
                                                       Scratch<double>& scratch) const;
  Eigen::Map<const Vector> get_column(Index j) const {
    Scratch<double> unused;
    return {columns_.view_column(j, unused), columns_.column_count()};
  }

 private:
  DesignMatrix columns_;
};

// A quadratic that stands for most rows, plus the exact log likelihood of the others.
class SurrogateLikelihood final : public LogDensity {
 public:
  // A point that moves one parameter at a time.
  class State {
   public:
    State(const SurrogateLikelihood& surrogate, const Vector& theta, ExecutionContext& context);
    void reset(const Vector& theta);
    double compute_change(Step step);
    // Applies the step of the last `compute_change`.
    void commit(Step step);

   private:
    const SurrogateLikelihood& surrogate_;
    Vector gradient_;  // Of the quadratic.
    CachedPredictors exact_rows_;
  };

  // `quadratic` has the derivatives at `centre`.
  SurrogateLikelihood(Vector centre, Derivatives quadratic,
                      std::unique_ptr<GatheredRows> exact_rows, Index exact_row_count,
                      DensityTraits traits);

  Index parameter_count() const override { return centre_.size(); }
  DensityTraits traits() const override { return traits_; }
  void evaluate(MatrixView points, std::span<double> values, Workspace& workspace,
                ExecutionContext& context) const override;
  Derivatives differentiate(VectorView point, DerivativeOrder order,
                            ExecutionContext& context) const override;
  Matrix compute_mean_information(MatrixView points, ExecutionContext& context) const override;
  GradientFunction make_gradient_function(Precision precision) const override;
  IncrementalDensityFactory make_incremental_factory(Precision precision) const override;
  std::unique_ptr<TaylorApproximation> make_taylor_approximation(
      const Vector& centre, ExecutionContext& context) const override;

 private:
  const GlmLikelihood& exact() const { return exact_rows_->likelihood(); }
  // Calls visit(i, step, product) for each point, with the step from the centre and the information
  // times that step.
  void for_each_step(MatrixView points, Workspace& workspace, const auto& visit) const;

  Vector centre_;
  Derivatives quadratic_;
  SymmetricOperator information_;
  std::unique_ptr<GatheredRows> exact_rows_;
  bool has_exact_rows_;
  DensityTraits traits_;
};

}  // namespace logitcore
