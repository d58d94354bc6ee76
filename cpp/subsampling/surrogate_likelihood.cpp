#include "subsampling/surrogate_likelihood.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace logitcore {
namespace {

Buffer<double> gather_offset(const GlmLikelihood& source, RowSelection rows) {
  if (source.offset() == nullptr) return {};
  return gather_values(source.offset(), rows, compute_padded_height(rows.count));
}

std::vector<DesignMatrix> gather_designs(const GlmLikelihood& source, RowSelection rows) {
  std::vector<DesignMatrix> designs;
  designs.reserve(source.family().predictor_count());
  for (Index k = 0; k < source.family().predictor_count(); ++k)
    designs.push_back(source.design(k).gather_rows(rows));
  return designs;
}

class IncrementalSurrogate final : public IncrementalDensity {
 public:
  IncrementalSurrogate(const SurrogateLikelihood& surrogate, Vector& theta,
                       ExecutionContext& context)
      : state_(surrogate, theta, context), theta_(theta) {}

  bool try_move(Index parameter, double delta, double threshold) override {
    const Step step{.parameter = parameter, .delta = delta};
    if (!(state_.compute_change(step) > threshold)) return false;
    state_.commit(step);
    theta_[parameter] += delta;
    return true;
  }
  void refresh() override { state_.reset(theta_); }

 private:
  SurrogateLikelihood::State state_;
  Vector& theta_;
};

// Evaluates a point and its reflection exactly, which is cheap, so that proposals come in pairs.
class ReflectedEvaluation final : public TaylorApproximation {
 public:
  ReflectedEvaluation(const LogDensity& density, Vector centre)
      : density_(density), centre_(std::move(centre)) {}

  void estimate(MatrixView points, std::span<Estimate> out, Workspace& workspace,
                ExecutionContext& context) const override {
    Matrix pairs(points.rows(), 2 * points.cols());
    pairs << points, (-points).colwise() + 2 * centre_;
    std::vector<double> values(pairs.cols());
    density_.evaluate(pairs, values, workspace, context);
    for (Index i = 0; i < points.cols(); ++i)
      out[i] = {.value = values[i], .reflected_value = values[points.cols() + i], .error = 0};
  }

 private:
  const LogDensity& density_;
  Vector centre_;
};

}  // namespace

void compute_eta_changes(const GlmLikelihood& likelihood, VectorView step, RowRange rows,
                         double* out) {
  for (Index k = 0; k < likelihood.family().predictor_count(); ++k) {
    likelihood.design(k).multiply(rows,
                                  skip_elements(view_vectors(step), likelihood.first_parameter(k)),
                                  nullptr, kernels::view_vector(out + k * rows.count));
  }
}

GatheredRows::GatheredRows(const GlmLikelihood& source, RowSelection rows)
    : offset_(gather_offset(source, rows)),
      likelihood_(source.family().gather_rows(rows, compute_padded_height(rows.count)),
                  gather_designs(source, rows), source.column_max_abs(),
                  offset_.empty() ? nullptr : offset_.data()) {}

Eigen::Map<Matrix, 0, Eigen::OuterStride<>> SymmetricOperator::multiply(
    MatrixView vectors, Scratch<double>& scratch) const {
  const Index stride = columns_.row_count();
  Eigen::Map<Matrix, 0, Eigen::OuterStride<>> products(scratch.reserve(stride * vectors.cols()),
                                                       vectors.rows(), vectors.cols(), stride);
  columns_.multiply(columns_.all_rows(), view_vectors(vectors), nullptr, view_vectors(products));
  return products;
}

SurrogateLikelihood::SurrogateLikelihood(Vector centre, Derivatives quadratic,
                                         std::unique_ptr<GatheredRows> exact_rows,
                                         Index exact_row_count, DensityTraits traits)
    : centre_(std::move(centre)),
      quadratic_(std::move(quadratic)),
      information_(quadratic_.information),
      exact_rows_(std::move(exact_rows)),
      has_exact_rows_(exact_row_count > 0),
      traits_(traits) {
  traits_.row_count = exact_row_count + centre_.size();
  traits_.gradient_cost =
      exact().estimate_gradient_cost() + 8 * static_cast<double>(centre_.size() * centre_.size());
}

void SurrogateLikelihood::for_each_step(MatrixView points, Workspace& workspace,
                                        const auto& visit) const {
  const Matrix steps = points.colwise() - centre_;
  const auto products = information_.multiply(steps, workspace.doubles);
  for (Index i = 0; i < points.cols(); ++i) visit(i, steps.col(i), products.col(i));
}

void SurrogateLikelihood::evaluate(MatrixView points, std::span<double> values,
                                   Workspace& workspace, ExecutionContext& context) const {
  std::ranges::fill(values, 0);
  if (has_exact_rows_) exact().evaluate(points, values, workspace, context);
  for_each_step(points, workspace, [&](Index i, const auto& step, const auto& product) {
    values[i] += quadratic_.value + step.dot(quadratic_.gradient - product / 2);
  });
}

Derivatives SurrogateLikelihood::differentiate(VectorView point, DerivativeOrder order,
                                               ExecutionContext& context) const {
  Derivatives sum = exact().differentiate(point, order, context);
  Workspace workspace;
  for_each_step(point, workspace, [&](Index, const auto& step, const auto& product) {
    sum.value += quadratic_.value + step.dot(quadratic_.gradient - product / 2);
    sum.gradient += quadratic_.gradient - product;
  });
  if (order == DerivativeOrder::second) sum.information += quadratic_.information;
  return sum;
}

Matrix SurrogateLikelihood::compute_mean_information(MatrixView points,
                                                     ExecutionContext& context) const {
  return exact().compute_mean_information(points, context) + quadratic_.information;
}

GradientFunction SurrogateLikelihood::make_gradient_function(Precision precision) const {
  return [this, add_exact_rows = exact().make_gradient_function(precision)](
             const MatrixView& points, Eigen::Ref<Matrix> gradients, Workspace& workspace,
             ExecutionContext& context) {
    if (has_exact_rows_) {
      add_exact_rows(points, gradients, workspace, context);
    } else {
      gradients.setZero();
    }
    for_each_step(points, workspace, [&](Index i, const auto&, const auto& product) {
      gradients.col(i) += quadratic_.gradient - product;
    });
  };
}

IncrementalDensityFactory SurrogateLikelihood::make_incremental_factory(
    Precision /*precision*/) const {
  return [this](Vector& theta, ExecutionContext& context) {
    return std::make_unique<IncrementalSurrogate>(*this, theta, context);
  };
}

std::unique_ptr<TaylorApproximation> SurrogateLikelihood::make_taylor_approximation(
    const Vector& centre, ExecutionContext& /*context*/) const {
  return has_exact_rows_ ? std::make_unique<ReflectedEvaluation>(*this, centre) : nullptr;
}

SurrogateLikelihood::State::State(const SurrogateLikelihood& surrogate, const Vector& theta,
                                  ExecutionContext& context)
    : surrogate_(surrogate), exact_rows_(surrogate.exact(), context) {
  reset(theta);
}

void SurrogateLikelihood::State::reset(const Vector& theta) {
  Workspace workspace;
  surrogate_.for_each_step(theta, workspace, [&](Index, const auto&, const auto& product) {
    gradient_ = surrogate_.quadratic_.gradient - product;
  });
  exact_rows_.reset(theta);
}

double SurrogateLikelihood::State::compute_change(Step step) {
  const double curvature = surrogate_.quadratic_.information(step.parameter, step.parameter);
  const double change = step.delta * (gradient_[step.parameter] - curvature * step.delta / 2);
  return surrogate_.has_exact_rows_ ? change + exact_rows_.compute_change({&step, 1}) : change;
}

void SurrogateLikelihood::State::commit(Step step) {
  gradient_ -= step.delta * surrogate_.information_.get_column(step.parameter);
  if (surrogate_.has_exact_rows_) exact_rows_.commit({&step, 1});
}

}  // namespace logitcore
