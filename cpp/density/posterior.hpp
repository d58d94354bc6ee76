#pragma once

#include "density/log_density.hpp"
#include "priors/prior.hpp"

namespace logitcore {

// A likelihood times a prior, both of which must outlive it.
class Posterior : public LogDensity {
 public:
  Posterior(const LogDensity& likelihood, const Prior& prior)
      : likelihood_(likelihood), prior_(prior) {}

  const LogDensity& likelihood() const { return likelihood_; }
  const Prior& prior() const { return prior_; }

  Index parameter_count() const override { return likelihood_.parameter_count(); }
  DensityTraits traits() const override;
  void evaluate(MatrixView points, std::span<double> values, Workspace& workspace,
                ExecutionContext& context) const override;
  Derivatives differentiate(VectorView point, DerivativeOrder order,
                            ExecutionContext& context) const override;
  InformationFunction make_information_function() const override;
  EtaChange bound_eta_change(VectorView step, VectorView point) const override {
    return likelihood_.bound_eta_change(step, point);
  }
  Matrix compute_mean_information(MatrixView points, ExecutionContext& context) const override;
  GradientFunction make_gradient_function(Precision precision) const override;
  IncrementalDensityFactory make_incremental_factory(Precision precision) const override;
  std::unique_ptr<TaylorApproximation> make_taylor_approximation(
      const Vector& centre, ExecutionContext& context) const override;
  GlmFactors glm_factors() const override;

  // Both triangles. The part of a prior without an exact precision comes from central differences.
  Matrix compute_negative_hessian(const Vector& point, ExecutionContext& context) const;

 private:
  const LogDensity& likelihood_;
  const Prior& prior_;
};

// The incremental posterior, given the incremental likelihood that updates `point`.
std::unique_ptr<IncrementalDensity> add_prior(std::unique_ptr<IncrementalDensity> likelihood,
                                              const Prior& prior, const Vector& point,
                                              ExecutionContext& context);

}  // namespace logitcore
