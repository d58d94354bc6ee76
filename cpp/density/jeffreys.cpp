#include "density/jeffreys.hpp"

#include <cmath>
#include <utility>

#include "density/row_variances.hpp"

namespace logitcore {
namespace {

// Above this pivot, the entries of the covariance give the rows' variances to about 11 digits.
constexpr double min_pivot_for_covariance = 1e-5;

// With v = x' I^-1 x, the penalty's score is w' v / 2. The penalty is convex in the rows' log
// weights, so it lies above its tangent, half the sum of w v log w with w v held fixed. That
// tangent's curvature is cheap, and gives conservative step lengths. The weights, if requested,
// include the likelihood's.
RowDerivatives differentiate_penalty_rows(const GlmLikelihood& likelihood, VectorView theta,
                                          const RowVariances& row_variances, bool needs_weights,
                                          RowRange rows, Scratch<double>& scratch) {
  using Values = Eigen::Array<double, Eigen::Dynamic, 1, 0, block_rows>;
  Values variances(rows.count);
  row_variances.compute_block(rows, scratch, variances.data());
  double* eta = scratch.reserve(3 * rows.count);
  auto scores = Values::Map(eta + rows.count, rows.count);
  auto weights = Values::Map(eta + 2 * rows.count, rows.count);
  Values observed(rows.count);
  likelihood.predict(theta, rows, eta);
  const Family& family = likelihood.family();
  if (needs_weights)
    family.differentiate(rows, eta, Information::observed, scores.data(), observed.data());
  double* weight_data = needs_weights ? weights.data() : nullptr;
  family.differentiate_weights(rows, eta, scores.data(), weight_data);
  scores *= variances / 2;
  if (needs_weights) weights = observed + weights * variances / 2;
  return {.log_likelihood = 0, .eta = eta, .scores = scores.data(), .weights = weight_data};
}

}  // namespace

double Jeffreys::Expansion::compute_penalty() const {
  return information.is_singular() ? -HUGE_VAL : information.compute_log_determinant() / 2;
}

Jeffreys::Jeffreys(GlmLikelihood likelihood)
    : likelihood_(std::make_shared<GlmLikelihood>(std::move(likelihood))) {
  if (!likelihood_->exclusive_parameters().empty())
    bordered_ = std::make_shared<BorderedInformation>(*likelihood_);
}

Jeffreys::Expansion Jeffreys::expand_likelihood(VectorView theta, ExecutionContext& context) const {
  BorderedDerivatives derivatives =
      bordered_ ? bordered_->differentiate(theta, Information::expected, context)
                : BorderedDerivatives::from_dense(
                      likelihood_->differentiate(theta, Information::expected, context));
  return {.log_likelihood = derivatives.value,
          .score = std::move(derivatives.gradient),
          .information = {std::move(derivatives.information), context}};
}

BorderedDerivatives Jeffreys::differentiate_penalty(VectorView theta, const Expansion& expansion,
                                                    Curvature curvature,
                                                    ExecutionContext& context) const {
  const CovarianceFactor factor = expansion.information.compute_covariance_factor(context);
  const RowVariances variances(likelihood_->design(0), factor,
                               expansion.information.min_pivot() > min_pivot_for_covariance,
                               context);
  const bool needs_weights = curvature != Curvature::none;
  const auto compute_terms = [&](RowRange rows, Scratch<double>& scratch) {
    return differentiate_penalty_rows(*likelihood_, theta, variances, needs_weights, rows, scratch);
  };
  BorderedDerivatives result;
  if (curvature == Curvature::bordered && bordered_) {
    result = bordered_->sum_row_terms(compute_terms, context);
  } else {
    const Index size = theta.size(), matrix_size = needs_weights ? size : 0;
    const auto add_block = [&](RowRange rows, Scratch<double>& scratch, double* sums) {
      const RowDerivatives terms = compute_terms(rows, scratch);
      likelihood_->add_gradient(rows, terms.scores, sums);
      if (needs_weights) likelihood_->add_information(rows, terms.weights, sums + size);
    };
    const Vector sums = sum_over_blocks(likelihood_->row_count(), variances.cost(),
                                        size + matrix_size * matrix_size, context, add_block);
    result.gradient = sums.head(size);
    result.information.corner = Matrix::Map(sums.data() + size, matrix_size, matrix_size);
  }
  result.value = expansion.compute_penalty();
  return result;
}

double Jeffreys::log_density(VectorView theta, ExecutionContext& context) const {
  return expand_likelihood(theta, context).compute_penalty();
}

double Jeffreys::differentiate(VectorView theta, Eigen::Ref<Vector> gradient, Matrix* /*precision*/,
                               ExecutionContext& context) const {
  const BorderedDerivatives penalty =
      differentiate_penalty(theta, expand_likelihood(theta, context), Curvature::none, context);
  gradient += penalty.gradient;
  return penalty.value;
}

BorderedDerivatives FirthLikelihood::differentiate_sum(VectorView point,
                                                       Jeffreys::Curvature curvature,
                                                       ExecutionContext& context) const {
  const Jeffreys::Expansion expansion = jeffreys_.expand_likelihood(point, context);
  BorderedDerivatives sum = jeffreys_.differentiate_penalty(point, expansion, curvature, context);
  sum.value += expansion.log_likelihood;
  sum.gradient += expansion.score;
  return sum;
}

Derivatives FirthLikelihood::differentiate(VectorView point, DerivativeOrder order,
                                           ExecutionContext& context) const {
  using enum Jeffreys::Curvature;
  auto sum = differentiate_sum(point, order == DerivativeOrder::second ? dense : none, context);
  return {.value = sum.value,
          .gradient = std::move(sum.gradient),
          .information = std::move(sum.information.corner)};
}

// The curvature costs little beside a gradient, which factorises an information itself.
InformationFunction FirthLikelihood::make_information_function() const {
  const auto differentiate_bordered = [this](VectorView point, ExecutionContext& context) {
    return differentiate_sum(point, Jeffreys::Curvature::bordered, context);
  };
  return {.differentiate = differentiate_bordered, .cost = traits().gradient_cost};
}

Derivatives FirthLikelihood::differentiate_at_maximum(VectorView point,
                                                      ExecutionContext& context) const {
  Derivatives result = jeffreys_.likelihood().differentiate(point, Information::expected, context);
  result.value += Cholesky(result.information, context).compute_log_determinant() / 2;
  return result;
}

}  // namespace logitcore
