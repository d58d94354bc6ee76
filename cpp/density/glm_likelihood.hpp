#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "density/log_density.hpp"
#include "design/design_matrix.hpp"
#include "families/family.hpp"

namespace logitcore {

struct Submodel;

// The terms of a block of rows, in the layout of `Family`. They are contiguous, in this order.
struct RowDerivatives {
  double log_likelihood;
  double* eta;
  double* scores;
  double* weights;  // Null for `DerivativeOrder::first`.
};

// A family whose linear predictors each have their own design columns. The parameters are the
// first predictor's coefficients, then the second's, and so on.
class GlmLikelihood final : public LogDensity {
 public:
  // `column_max_abs` is each parameter's largest column magnitude. `offset`, which may be null, is
  // added to the first predictor.
  GlmLikelihood(std::shared_ptr<const Family> family, std::vector<DesignMatrix> designs,
                Vector column_max_abs, const double* offset);

  // The model with only these parameters, given in ascending order. No rows are copied.
  GlmLikelihood select_parameters(std::span<const Index> parameters) const;
  // The same points in the model without the parameters that are zero in all of them.
  Submodel drop_zero_parameters(MatrixView thetas) const;

  Index parameter_count() const override { return column_max_abs_.size(); }
  Index row_count() const { return designs_.front().row_count(); }
  RowRange all_rows() const { return designs_.front().all_rows(); }
  const Family& family() const { return *family_; }
  const DesignMatrix& design(Index predictor) const { return designs_[predictor]; }
  const Vector& column_max_abs() const { return column_max_abs_; }
  const double* offset() const { return offset_; }
  Index first_parameter(Index predictor) const { return first_parameter_[predictor]; }
  Index get_predictor_index(Index parameter) const;
  // The index in `Family`'s layout of the weights between two predictors; empty if they are zero.
  std::optional<Index> find_weight_index(Index k, Index l) const;
  // See `DesignMatrix::view_column`.
  const double* view_column(Index parameter, Scratch<double>& scratch) const;

  // The widest `DesignMatrix::find_exclusive_columns` of any predictor. Their block of the
  // information is diagonal.
  std::span<const Index> exclusive_parameters() const { return exclusive_parameters_; }

  // Of all predictors' designs.
  double entry_count() const;
  // In multiplications.
  double estimate_gradient_cost() const;
  double estimate_gram_cost() const;

  // The linear predictors of a block, in the family's layout, for each column of `thetas` in turn.
  void predict(MatrixView thetas, RowRange rows, double* eta) const {
    compute_predictors(designs_, rows, view_vectors(thetas), offset_, eta);
  }
  // These two add a block's part, given its terms. They fill the lower triangle of `information`.
  void add_gradient(RowRange rows, const double* scores, double* gradient) const {
    add_gradients(designs_, rows, scores, kernels::view_vector(gradient));
  }
  void add_information(RowRange rows, const double* weights, double* information) const;
  // The result points into `scratch`.
  RowDerivatives differentiate_rows(VectorView theta, RowRange rows, Information information,
                                    Scratch<double>& scratch,
                                    DerivativeOrder order = DerivativeOrder::second) const;
  // The value, the gradient and either kind of information.
  Derivatives differentiate(VectorView theta, Information information, ExecutionContext& context,
                            DerivativeOrder order = DerivativeOrder::second) const;
  // Its matrix has `exclusive_parameters()`, if there are any, as its diagonal block.
  InformationFunction make_information_function(Information information) const;

  DensityTraits traits() const override {
    return {.row_count = row_count(),
            .observation_count = family_->observation_count(),
            .gradient_cost = estimate_gradient_cost(),
            .gram_cost = estimate_gram_cost(),
            .design_max_abs = column_max_abs_.lpNorm<Eigen::Infinity>()};
  }
  void evaluate(MatrixView thetas, std::span<double> values, Workspace& workspace,
                ExecutionContext& context) const override;
  Derivatives differentiate(VectorView theta, DerivativeOrder order,
                            ExecutionContext& context) const override {
    return differentiate(theta, Information::observed, context, order);
  }
  InformationFunction make_information_function() const override {
    return make_information_function(Information::observed);
  }
  EtaChange bound_eta_change(VectorView step, VectorView theta) const override;
  Matrix compute_mean_information(MatrixView thetas, ExecutionContext& context) const override;
  GradientFunction make_gradient_function(Precision precision) const override;
  IncrementalDensityFactory make_incremental_factory(Precision precision) const override;
  std::unique_ptr<TaylorApproximation> make_taylor_approximation(
      const Vector& centre, ExecutionContext& context) const override;
  GlmFactors glm_factors() const override { return {.likelihood = this}; }

 private:
  std::shared_ptr<const Family> family_;
  std::vector<DesignMatrix> designs_;
  std::vector<Index> first_parameter_;
  std::vector<Index> exclusive_parameters_;
  Vector column_max_abs_;
  const double* offset_;
};

struct Submodel {
  GlmLikelihood likelihood;
  Matrix thetas;
};

}  // namespace logitcore
