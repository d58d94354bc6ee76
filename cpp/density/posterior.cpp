#include "density/posterior.hpp"

#include <cmath>
#include <utility>

#include "density/glm_likelihood.hpp"

namespace logitcore {
namespace {

class IncrementalPosterior final : public IncrementalDensity {
 public:
  IncrementalPosterior(std::unique_ptr<IncrementalDensity> likelihood, const Prior& prior,
                       const Vector& point, ExecutionContext& context)
      : likelihood_(std::move(likelihood)), prior_(prior), point_(point), context_(context) {}

  bool try_move(Index parameter, double delta, double threshold) override {
    const double log_prior_ratio = prior_.compute_log_ratio(point_, parameter, delta, context_);
    return likelihood_->try_move(parameter, delta, threshold - log_prior_ratio);
  }
  void refresh() override { likelihood_->refresh(); }

 private:
  std::unique_ptr<IncrementalDensity> likelihood_;
  const Prior& prior_;
  const Vector& point_;
  ExecutionContext& context_;
};

// Only the likelihood is approximated.
class PosteriorApproximation final : public TaylorApproximation {
 public:
  PosteriorApproximation(std::unique_ptr<TaylorApproximation> likelihood, const Prior& prior,
                         Vector centre)
      : likelihood_(std::move(likelihood)), prior_(prior), centre_(std::move(centre)) {}

  void estimate(MatrixView points, std::span<Estimate> out, Workspace& workspace,
                ExecutionContext& context) const override {
    likelihood_->estimate(points, out, workspace, context);
    Vector reflected(centre_.size());
    for (Index i = 0; i < points.cols(); ++i) {
      reflected = 2 * centre_ - points.col(i);
      out[i].value += prior_.log_density(points.col(i), context);
      out[i].reflected_value += prior_.log_density(reflected, context);
    }
  }

 private:
  std::unique_ptr<TaylorApproximation> likelihood_;
  const Prior& prior_;
  Vector centre_;
};

}  // namespace

std::unique_ptr<IncrementalDensity> add_prior(std::unique_ptr<IncrementalDensity> likelihood,
                                              const Prior& prior, const Vector& point,
                                              ExecutionContext& context) {
  return std::make_unique<IncrementalPosterior>(std::move(likelihood), prior, point, context);
}

DensityTraits Posterior::traits() const {
  DensityTraits result = likelihood_.traits();
  result.has_exact_information &= prior_.has_exact_precision();
  result.has_heavy_tails |= prior_.has_heavy_tails();
  return result;
}

void Posterior::evaluate(MatrixView points, std::span<double> values, Workspace& workspace,
                         ExecutionContext& context) const {
  likelihood_.evaluate(points, values, workspace, context);
  for (Index i = 0; i < points.cols(); ++i) values[i] += prior_.log_density(points.col(i), context);
}

Derivatives Posterior::differentiate(VectorView point, DerivativeOrder order,
                                     ExecutionContext& context) const {
  Derivatives sum = likelihood_.differentiate(point, order, context);
  sum.value += prior_.differentiate(
      point, sum.gradient, order == DerivativeOrder::second ? &sum.information : nullptr, context);
  return sum;
}

InformationFunction Posterior::make_information_function() const {
  const GlmLikelihood* glm = likelihood_.glm_factors().likelihood;
  if (glm != &likelihood_ || glm->exclusive_parameters().empty() ||
      !prior_.supports_elimination(glm->exclusive_parameters()))
    return LogDensity::make_information_function();
  InformationFunction function = likelihood_.make_information_function();
  function.differentiate = [this, differentiate_likelihood = std::move(function.differentiate)](
                               VectorView point, ExecutionContext& context) {
    BorderedDerivatives sum = differentiate_likelihood(point, context);
    sum.value += prior_.differentiate(point, sum.gradient, nullptr, context);
    prior_.add_precision(point, sum.information, context);
    return sum;
  };
  return function;
}

Matrix Posterior::compute_mean_information(MatrixView points, ExecutionContext& context) const {
  Matrix precision = Matrix::Zero(points.rows(), points.rows());
  Vector gradient = Vector::Zero(points.rows());
  for (Index i = 0; i < points.cols(); ++i)
    prior_.differentiate(points.col(i), gradient, &precision, context);
  return likelihood_.compute_mean_information(points, context) +
         precision / static_cast<double>(points.cols());
}

GradientFunction Posterior::make_gradient_function(Precision precision) const {
  return [this, likelihood_gradient = likelihood_.make_gradient_function(precision)](
             const MatrixView& points, Eigen::Ref<Matrix> gradients, Workspace& workspace,
             ExecutionContext& context) {
    likelihood_gradient(points, gradients, workspace, context);
    for (Index i = 0; i < points.cols(); ++i)
      prior_.differentiate(points.col(i), gradients.col(i), nullptr, context);
  };
}

IncrementalDensityFactory Posterior::make_incremental_factory(Precision precision) const {
  return [this, factory = likelihood_.make_incremental_factory(precision)](
             Vector& point, ExecutionContext& context) {
    return add_prior(factory(point, context), prior_, point, context);
  };
}

std::unique_ptr<TaylorApproximation> Posterior::make_taylor_approximation(
    const Vector& centre, ExecutionContext& context) const {
  auto approximation = likelihood_.make_taylor_approximation(centre, context);
  if (!approximation) return nullptr;
  return std::make_unique<PosteriorApproximation>(std::move(approximation), prior_, centre);
}

GlmFactors Posterior::glm_factors() const {
  const GlmLikelihood* glm = likelihood_.glm_factors().likelihood;
  return {.likelihood = glm, .prior = glm == &likelihood_ ? prior_.scale_mixture() : nullptr};
}

Matrix Posterior::compute_negative_hessian(const Vector& point, ExecutionContext& context) const {
  Derivatives derivatives = likelihood_.differentiate(point, DerivativeOrder::second, context);
  Matrix approximation = derivatives.information;
  prior_.differentiate(point, derivatives.gradient, &approximation, context);
  if (prior_.has_exact_precision()) return approximation.selfadjointView<Eigen::Lower>();

  const auto compute_prior_gradient = [&](Index j, double step) {
    Vector gradient = Vector::Zero(point.size());
    prior_.differentiate(point + step * Vector::Unit(point.size(), j), gradient, nullptr, context);
    return gradient;
  };
  for (Index j = 0; j < point.size(); ++j) {
    const double step = 1e-4 / std::sqrt(approximation(j, j));
    derivatives.information.col(j) +=
        (compute_prior_gradient(j, -step) - compute_prior_gradient(j, step)) / (2 * step);
  }
  return derivatives.information.selfadjointView<Eigen::Lower>();
}

}  // namespace logitcore
