#pragma once

#include <utility>

#include "density/log_density.hpp"

namespace logitcore {

// The density at origin + basis x, as a function of x. Profile likelihoods maximise it.
class AffineRestriction final : public LogDensity {
 public:
  AffineRestriction(const LogDensity& density, Vector origin, Matrix basis)
      : density_(density), origin_(std::move(origin)), basis_(std::move(basis)) {}

  Index parameter_count() const override { return basis_.cols(); }
  DensityTraits traits() const override { return density_.traits(); }
  void evaluate(MatrixView points, std::span<double> values, Workspace& workspace,
                ExecutionContext& context) const override {
    for (Index i = 0; i < points.cols(); ++i)
      density_.evaluate(embed(points.col(i)), values.subspan(i, 1), workspace, context);
  }
  Derivatives differentiate(VectorView point, DerivativeOrder order,
                            ExecutionContext& context) const override {
    return project(density_.differentiate(embed(point), order, context));
  }
  Derivatives differentiate_at_maximum(VectorView point, ExecutionContext& context) const override {
    return project(density_.differentiate_at_maximum(embed(point), context));
  }
  EtaChange bound_eta_change(VectorView step, VectorView point) const override {
    return density_.bound_eta_change(basis_ * step, embed(point));
  }

 private:
  Vector embed(VectorView point) const { return origin_ + basis_ * point; }

  Derivatives project(Derivatives derivatives) const {
    derivatives.gradient = basis_.transpose() * derivatives.gradient;
    if (derivatives.information.size() > 0) {
      const Matrix full = derivatives.information.selfadjointView<Eigen::Lower>();
      derivatives.information = basis_.transpose() * (full * basis_);
    }
    return derivatives;
  }

  const LogDensity& density_;
  Vector origin_;
  Matrix basis_;
};

}  // namespace logitcore
