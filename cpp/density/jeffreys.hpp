#pragma once

#include <memory>

#include "density/bordered_information.hpp"
#include "density/glm_likelihood.hpp"
#include "density/posterior.hpp"
#include "linalg/bordered_cholesky.hpp"

namespace logitcore {

// Half the log determinant of a binomial likelihood's expected information. It is not normalised.
class Jeffreys final : public Prior {
 public:
  // The likelihood at a point, with its expected information factorised.
  struct Expansion {
    double log_likelihood;
    Vector score;
    BorderedCholesky information;

    double compute_penalty() const;
  };
  // The form of an approximation to minus the Hessian of the penalised likelihood.
  enum class Curvature : std::uint8_t { none, dense, bordered };

  explicit Jeffreys(GlmLikelihood likelihood);

  double log_density(VectorView theta, ExecutionContext& context) const override;
  double differentiate(VectorView theta, Eigen::Ref<Vector> gradient, Matrix* precision,
                       ExecutionContext& context) const override;
  // Its Hessian is omitted: it costs as much as one information matrix per parameter.
  bool has_exact_precision() const override { return false; }

  const GlmLikelihood& likelihood() const { return *likelihood_; }
  Expansion expand_likelihood(VectorView theta, ExecutionContext& context) const;
  // The value and the gradient are the penalty's alone.
  BorderedDerivatives differentiate_penalty(VectorView theta, const Expansion& expansion,
                                            Curvature curvature, ExecutionContext& context) const;

 private:
  std::shared_ptr<const GlmLikelihood> likelihood_;
  std::shared_ptr<const BorderedInformation> bordered_;  // Null unless there is a factor.
};

// Firth's penalised likelihood, which is the posterior under Jeffreys' prior.
class FirthLikelihood final : public Posterior {
 public:
  explicit FirthLikelihood(const Jeffreys& prior)
      : Posterior(prior.likelihood(), prior), jeffreys_(prior) {}

  DensityTraits traits() const override {
    DensityTraits result = Posterior::traits();
    result.has_leverage_modes = true;
    return result;
  }
  // The information is at least minus the Hessian.
  Derivatives differentiate(VectorView point, DerivativeOrder order,
                            ExecutionContext& context) const override;
  InformationFunction make_information_function() const override;
  // Reports the likelihood's expected information.
  Derivatives differentiate_at_maximum(VectorView point, ExecutionContext& context) const override;
  // The penalty needs all columns, so caching its value saves more than caching the predictors.
  IncrementalDensityFactory make_incremental_factory(Precision precision) const override {
    return LogDensity::make_incremental_factory(precision);  // NOLINT(bugprone-parent-virtual-call)
  }

 private:
  BorderedDerivatives differentiate_sum(VectorView point, Jeffreys::Curvature curvature,
                                        ExecutionContext& context) const;

  const Jeffreys& jeffreys_;
};

}  // namespace logitcore
