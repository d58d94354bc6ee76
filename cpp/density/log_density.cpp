#include "density/log_density.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "linalg/cholesky.hpp"

namespace logitcore {
namespace {

// Evaluates the whole density at every move.
class ReevaluatedDensity final : public IncrementalDensity {
 public:
  ReevaluatedDensity(const LogDensity& density, Vector& point, ExecutionContext& context)
      : density_(density), point_(point), context_(context) {
    refresh();
  }

  bool try_move(Index parameter, double delta, double threshold) override {
    Vector trial = point_;
    trial[parameter] += delta;
    double value = 0;
    density_.evaluate(trial, {&value, 1}, workspace_, context_);
    if (!(value - value_ > threshold)) return false;
    point_[parameter] = trial[parameter];
    value_ = value;
    return true;
  }

  void refresh() override { density_.evaluate(point_, {&value_, 1}, workspace_, context_); }

 private:
  const LogDensity& density_;
  Vector& point_;
  ExecutionContext& context_;
  Workspace workspace_;
  double value_ = 0;
};

}  // namespace

InformationFunction LogDensity::make_information_function() const {
  const auto differentiate_dense = [this](VectorView point, ExecutionContext& context) {
    return BorderedDerivatives::from_dense(differentiate(point, DerivativeOrder::second, context));
  };
  return {.differentiate = differentiate_dense,
          .cost = traits().gram_cost + estimate_cholesky_cost(parameter_count())};
}

Matrix LogDensity::compute_mean_information(MatrixView points, ExecutionContext& context) const {
  Matrix sum = Matrix::Zero(points.rows(), points.rows());
  for (Index i = 0; i < points.cols(); ++i)
    sum += differentiate(points.col(i), DerivativeOrder::second, context).information;
  return sum / static_cast<double>(points.cols());
}

GradientFunction LogDensity::make_gradient_function(Precision /*precision*/) const {
  return [this](const MatrixView& points, Eigen::Ref<Matrix> gradients, Workspace& /*workspace*/,
                ExecutionContext& context) {
    for (Index i = 0; i < points.cols(); ++i)
      gradients.col(i) = differentiate(points.col(i), DerivativeOrder::first, context).gradient;
  };
}

IncrementalDensityFactory LogDensity::make_incremental_factory(Precision /*precision*/) const {
  return [this](Vector& point, ExecutionContext& context) {
    return std::make_unique<ReevaluatedDensity>(*this, point, context);
  };
}

Vector evaluate_in_parallel(const LogDensity& density, MatrixView points,
                            ExecutionContext& context) {
  constexpr Index batch_size = 24;
  Vector values(points.cols());
  parallel_for(context, (points.cols() + batch_size - 1) / batch_size, [&](Index k) {
    const Index first = k * batch_size;
    const Index count = std::min(batch_size, points.cols() - first);
    Workspace workspace;
    density.evaluate(points.middleCols(first, count), std::span(&values[first], count), workspace,
                     context);
  });
  return values;
}

}  // namespace logitcore
