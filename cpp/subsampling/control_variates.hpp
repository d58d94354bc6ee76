// A likelihood as a cheap surrogate plus small, bounded remainders. See docs/subsampling.md.
#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "subsampling/poisson_process.hpp"
#include "subsampling/row_directions.hpp"
#include "subsampling/surrogate_likelihood.hpp"

namespace logitcore {

// With a smaller Cholesky pivot in the metric, the quadratic's rounding error would matter.
constexpr double min_metric_pivot = 1e-10;

// The standard deviation of each contrast of each row's predictors, under `covariance_factor`.
void compute_contrast_sds(const GlmLikelihood& rows, const Matrix& contrasts,
                          const Matrix& covariance_factor, RowRange block, Scratch<double>& scratch,
                          Eigen::Map<Matrix> sds);

// The log likelihood is the surrogate's, plus each inexact row's Taylor remainder r_i, minus
// `mean_slope()`' (theta - centre). At a Mahalanobis distance u <= `max_distance()` from the
// centre, |r_i| <= u^3 times the row's rate.
class ControlVariates {
 public:
  struct Options {
    // A row whose bound at the typical distance exceeds this is kept exact in the surrogate.
    double max_row_bound;
    // Whether the surrogate includes the remainders' mean slope under the Laplace approximation.
    bool includes_mean_slope;
    // Whether to store the rows' directions, if there is one predictor and its design is dense.
    bool stores_directions;
    double bound_factor;      // Below 1, the bounds are invalid.
    double min_max_distance;  // The bounds also cover this distance, if it exceeds the default.
  };

  // `precision` defines the distance, and `covariance_factor` R has R R' = its inverse.
  ControlVariates(const GlmLikelihood& likelihood, ThirdDerivativeBound bound, Vector centre,
                  const Matrix& precision, Matrix covariance_factor, Options options,
                  ExecutionContext& context);

  // Keeps the rows of largest bound exact, up to this count in all.
  void extend_exact_rows(Index row_count, ExecutionContext& context);

  const GlmLikelihood& likelihood() const { return likelihood_; }
  const SurrogateLikelihood& surrogate() const { return *surrogate_; }
  const PoissonProcess& process() const { return process_; }
  // Null unless they are stored.
  const RowDirections* directions() const { return directions_.get(); }
  const SymmetricOperator& metric() const { return metric_; }
  const Vector& centre() const { return centre_; }
  const Vector& mean_slope() const { return mean_slope_; }
  Index exact_row_count() const { return std::ssize(exact_rows_); }
  double max_distance() const { return max_distance_; }
  // The root mean square distance under the Laplace approximation.
  double typical_distance() const { return std::sqrt(static_cast<double>(centre_.size())); }

 private:
  Vector expand(const GlmLikelihood& rows, Vector* rates, ExecutionContext& context) const;
  void build_surrogate(Vector rates);

  const GlmLikelihood& likelihood_;
  ThirdDerivativeBound bound_;
  Vector centre_;
  SymmetricOperator metric_;
  Matrix covariance_factor_;
  Options options_;
  double max_distance_;
  std::unique_ptr<RowDirections> directions_;
  Vector sums_;  // Over the inexact rows: the value, gradient, mean slope and information.
  Vector mean_slope_;
  std::vector<Index> exact_rows_;
  PoissonProcess process_;
  std::unique_ptr<SurrogateLikelihood> surrogate_;
};

}  // namespace logitcore
