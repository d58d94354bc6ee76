#include "regularization/coordinate_descent.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "linalg/cholesky.hpp"

namespace logitcore {
namespace {

using Eigen::VectorXf;

// A sparse column is padded with zeros to a multiple of this, which removes unpredictable branches.
constexpr int group_size = 8;
constexpr Index prefetch_offset = 512;
constexpr int max_sweep_count = 60;
constexpr Index extrapolation_period = 5;
// Smaller weights are dropped, as their products would be subnormal.
constexpr double min_row_weight = 1e-30;
// Single precision cannot resolve a smaller fraction of a curvature.
constexpr double min_centred_fraction = 1e-4;

}  // namespace

float CoordinateDescent::WeightedColumn::compute_dot(const float* vector) const {
  if (rows == nullptr) return VectorXf::Map(values, count).dot(VectorXf::Map(vector, count));
  using Group = Eigen::Array<float, group_size, 1>;
  Group sums = Group::Zero();
  for (Index k = 0; k < count; k += group_size) {
    Eigen::internal::prefetch(rows + k + prefetch_offset);
    Eigen::internal::prefetch(values + k + prefetch_offset);
    Group gathered;
    for (int i = 0; i < group_size; ++i) gathered[i] = vector[rows[k + i]];
    sums += gathered * Group::Map(values + k);
  }
  return sums.sum();
}

void CoordinateDescent::WeightedColumn::add_to(float scale, float* vector) const {
  if (rows == nullptr) {
    VectorXf::Map(vector, count) += scale * VectorXf::Map(values, count);
    return;
  }
  // The rows are distinct, so a group's loads need not wait for its stores.
  for (Index k = 0; k < count; k += group_size) {
    std::array<float, group_size> sums{};
    for (int i = 0; i < group_size; ++i) sums[i] = vector[rows[k + i]] + scale * values[k + i];
    for (int i = group_size - 1; i >= 0; --i) vector[rows[k + i]] = sums[i];
  }
}

int CoordinateDescent::minimize(const Iterate& iterate, double tolerance, Vector& target) {
  prepare(iterate);
  State state{.point = Vector(std::ssize(columns_)),
              .products = Eigen::MatrixXf::Zero(loss_.problem().design.row_count(),
                                                std::ssize(predictors_))};
  for (Index j = 0; j < state.point.size(); ++j) state.point[j] = columns_[j].start;
  std::vector<State> history;
  int sweep_count = 1;
  for (; sweep(state) > tolerance && sweep_count < max_sweep_count; ++sweep_count) {
    history.push_back(state);
    if (std::ssize(history) <= extrapolation_period) continue;
    extrapolate(history, state);
    history.assign(1, state);
  }
  for (Index j = 0; j < state.point.size(); ++j) target[columns_[j].coordinate] = state.point[j];
  return sweep_count;
}

void CoordinateDescent::prepare(const Iterate& iterate) {
  constexpr double min_complement = 1e-12;
  const PathProblem& problem = loss_.problem();
  const EntryCounts counts(problem, iterate.working_set);
  const Index sparse_count =
      static_cast<Index>(counts.sparse + group_size * counts.sparse_column_count) + prefetch_offset;
  float* values = values_.reserve(static_cast<Index>(counts.dense) + sparse_count);
  std::int32_t* rows = rows_.reserve(sparse_count);
  strength_ = iterate.strength;
  columns_.clear();
  predictors_.clear();
  for (Index k = 0; k < problem.predictor_count; ++k) {
    const Vector weights = loss_.compute_hessian_weights(loss_.curvatures(), k, k);
    const VectorXf roots =
        (weights.array() > min_row_weight).select(weights, 0).cast<float>().cwiseSqrt();
    const auto coordinates = problem.select_predictor(iterate.working_set, k);
    const Index origin = k * problem.column_count();
    const CoordinatePenalty& first = iterate.penalties[origin];
    Predictor& predictor = predictors_.emplace_back(
        Predictor{.first = std::ssize(columns_),
                  .end = std::ssize(columns_) + std::ssize(coordinates),
                  .is_centred = problem.has_intercept && std::isinf(first.lower) &&
                                std::isinf(first.upper) && roots.maxCoeff() > 0,
                  .coupling = Vector()});
    if (loss_.outcomes().is_multinomial()) {
      const auto probabilities = loss_.curvatures()[k];
      predictor.coupling =
          (probabilities.array() / (1 - probabilities.array()).max(min_complement)).sqrt();
    }
    for (const Index coordinate : coordinates) {
      const ColumnView& column = problem.columns[coordinate - origin];
      append_column(iterate, coordinate, column, roots, values, rows);
      values += columns_.back().count;
      rows += column.is_dense ? 0 : columns_.back().count;
    }
  }
}

void CoordinateDescent::append_column(const Iterate& iterate, Index coordinate,
                                      const ColumnView& column, const VectorXf& roots,
                                      float* values, std::int32_t* rows) {
  double squared_norm = 0, intercept_product = 0;
  Index count = column.count;
  if (column.is_dense) {
    auto weighted = VectorXf::Map(values, column.count);
    weighted = Vector::Map(column.values, column.count).cast<float>().cwiseProduct(roots);
    squared_norm = weighted.squaredNorm();
    intercept_product = weighted.dot(roots);
  } else {
    for (Index k = 0; k < column.count; ++k) {
      const float root = roots[rows[k] = column.rows[k]];
      const float value = values[k] = static_cast<float>(column.values[k]) * root;
      squared_norm += value * value;
      intercept_product += value * root;
    }
    // `add_to` stores a group in reverse order, so the last entry overwrites its padding.
    for (; count % group_size != 0; ++count) {
      rows[count] = rows[count - 1];
      values[count] = 0;
    }
  }
  const Predictor& predictor = predictors_.back();
  double curvature = squared_norm;
  if (predictor.is_centred && std::ssize(columns_) > predictor.first) {
    curvature -= intercept_product * intercept_product / columns_[predictor.first].curvature;
    curvature = std::max(curvature, min_centred_fraction * squared_norm);
  }
  columns_.push_back({.values = values,
                      .rows = column.is_dense ? nullptr : rows,
                      .count = count,
                      .coordinate = coordinate,
                      .penalty = iterate.penalties[coordinate],
                      .start = iterate.point[coordinate],
                      .gradient = iterate.gradient[coordinate],
                      .tolerance = iterate.tolerances[coordinate],
                      .intercept_product = intercept_product,
                      .curvature = std::max(curvature, min_row_weight)});
}

// Returns the largest violation that it meets.
double CoordinateDescent::sweep(State& state) const {
  loss_.context().throw_if_cancelled();
  if (predictors_.size() == 1)
    return sweep_predictor(predictors_[0], state.point, state.products.data());
  double violation = 0;
  Vector total = sum_coupled_products(state);
  for (Index k = 0; k < state.products.cols(); ++k) {
    const Vector& coupling = predictors_[k].coupling;
    auto own = state.products.col(k);
    total -= coupling.cwiseProduct(own.cast<double>());
    const VectorXf others = coupling.cwiseProduct(total).cast<float>();
    own -= others;
    violation = std::max(violation, sweep_predictor(predictors_[k], state.point, own.data()));
    own += others;
    total += coupling.cwiseProduct(own.cast<double>());
  }
  return violation;
}

double CoordinateDescent::sweep_predictor(const Predictor& predictor, Vector& point,
                                          float* products) const {
  // The intercept's change is added to `products` at the end, which keeps the updates sparse.
  double violation = 0, intercept_change = 0, inverse_intercept_curvature = 0;
  if (predictor.is_centred) {
    const WeightedColumn& intercept = columns_[predictor.first];
    const double gradient = intercept.gradient + intercept.compute_dot(products);
    inverse_intercept_curvature = 1 / intercept.curvature;
    intercept_change = -gradient * inverse_intercept_curvature;
    violation = std::abs(gradient);
  }
  for (Index j = predictor.first + (predictor.is_centred ? 1 : 0); j < predictor.end; ++j) {
    const WeightedColumn& column = columns_[j];
    const double gradient = column.gradient + column.compute_dot(products) +
                            intercept_change * column.intercept_product;
    const double value = column.penalty.minimize(point[j], gradient, column.curvature, strength_);
    const double change = value - std::exchange(point[j], value);
    if (change == 0) continue;
    column.add_to(static_cast<float>(change), products);
    intercept_change -= change * column.intercept_product * inverse_intercept_curvature;
    const double slope = std::abs(change) * (column.curvature + strength_ * column.penalty.l2);
    if (slope > violation * column.tolerance) violation = slope / column.tolerance;
  }
  if (predictor.is_centred) {
    point[predictor.first] += intercept_change;
    columns_[predictor.first].add_to(static_cast<float>(intercept_change), products);
  }
  return violation;
}

Vector CoordinateDescent::sum_coupled_products(const State& state) const {
  Vector total = Vector::Zero(state.products.rows());
  for (Index k = 0; k < state.products.cols(); ++k)
    total += predictors_[k].coupling.cwiseProduct(state.products.col(k).cast<double>());
  return total;
}

// The model's change from its start.
double CoordinateDescent::evaluate_model(const State& state) const {
  double value = state.products.cast<double>().squaredNorm() / 2;
  if (predictors_.size() > 1) {
    const Vector total = sum_coupled_products(state);
    for (Index k = 0; k < state.products.cols(); ++k) {
      const Vector own = predictors_[k].coupling.cwiseProduct(state.products.col(k).cast<double>());
      value -= own.dot(total - own) / 2;
    }
  }
  for (Index j = 0; j < state.point.size(); ++j) {
    const WeightedColumn& column = columns_[j];
    value += column.gradient * (state.point[j] - column.start) +
             strength_ * column.penalty.compute_change(column.start, state.point[j]);
  }
  return value;
}

// Replaces `state`, the last of `history`, by the affine combination of the iterates whose combined
// step is shortest, if that lowers the model.
void CoordinateDescent::extrapolate(const std::vector<State>& history, State& state) const {
  const Index count = std::ssize(history) - 1;
  Vector scales(state.point.size());
  for (Index j = 0; j < scales.size(); ++j) scales[j] = std::sqrt(columns_[j].curvature);
  Matrix steps(scales.size(), count), gram(count, count);
  for (Index i = 0; i < count; ++i) {
    steps.col(i) = scales.cwiseProduct(history[i + 1].point - history[i].point);
    for (Index j = 0; j <= i; ++j) gram(i, j) = steps.col(i).dot(steps.col(j));
  }
  Vector weights = Cholesky(std::move(gram)).solve(Vector::Ones(count));
  weights /= weights.sum();
  State candidate = state;
  for (Index i = 0; i + 1 < count; ++i) {
    candidate.point += weights[i] * (history[i + 1].point - state.point);
    candidate.products +=
        static_cast<float>(weights[i]) * (history[i + 1].products - state.products);
  }
  // A coordinate that has reached a kink or a bound stays there, and one that would pass it stops.
  for (Index j = 0, k = 0; j < scales.size(); ++j) {
    while (j >= predictors_[k].end) ++k;
    const CoordinatePenalty& penalty = columns_[j].penalty;
    const auto [low, high] = penalty.find_smooth_interval(state.point[j], 0);
    const double value = penalty.is_free(state.point[j]) ? std::clamp(candidate.point[j], low, high)
                                                         : state.point[j];
    const double change = value - std::exchange(candidate.point[j], value);
    if (change != 0)
      columns_[j].add_to(static_cast<float>(change), candidate.products.col(k).data());
  }
  if (evaluate_model(candidate) < evaluate_model(state)) state = std::move(candidate);
}

}  // namespace logitcore
