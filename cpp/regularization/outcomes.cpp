#include "regularization/outcomes.hpp"

#include <algorithm>

namespace logitcore {

Outcomes::Outcomes(const Link& link, MatrixView weights, VectorView levels, Index level_count)
    : link_(&link),
      level_count_(level_count),
      row_count_(weights.rows()),
      height_(compute_padded_height(row_count_)),
      weights_(height_ * weights.cols()),
      levels_(level_count > 0 ? height_ : 0),
      total_weight_(weights.sum()),
      is_binary_(level_count == 0) {
  Matrix::Map(weights_.data(), height_, weights.cols()).topRows(row_count_) = weights;
  std::copy_n(levels.data(), levels.size(), levels_.data());
  for (Index i = 0; is_binary_ && i < row_count_; ++i) {
    const double sum = weights(i, 0) + weights(i, 1);
    is_binary_ = weights(i, 0) * weights(i, 1) == 0 && sum * sum == sum;
  }
}

Vector Outcomes::compute_row_weights() const {
  Vector sums = Vector::Map(weights_.data(), height_);
  if (!is_multinomial()) sums += Vector::Map(weights_.data() + height_, height_);
  return sums;
}

Matrix Outcomes::copy_weights() const {
  return Matrix::Map(weights_.data(), height_, weight_column_count()).topRows(row_count_);
}

Outcomes Outcomes::select_rows(std::span<const Index> rows, MatrixView weights) const {
  Vector levels(is_multinomial() ? std::ssize(rows) : 0);
  for (Index i = 0; i < levels.size(); ++i) levels[i] = levels_[rows[i]];
  return {*link_, weights, levels, level_count_};
}

Outcomes Outcomes::subtract_rows(std::span<const Index> rows, MatrixView weights) const {
  Matrix remaining = copy_weights();
  for (Index k = 0; k < remaining.cols(); ++k) {
    for (Index i = 0; i < std::ssize(rows); ++i)
      remaining(rows[i], k) = std::max(0.0, remaining(rows[i], k) - weights(i, k));
  }
  return {*link_, remaining, Vector::Map(levels_.data(), is_multinomial() ? row_count_ : 0),
          level_count_};
}

double Outcomes::compute_min_frequency() const {
  if (!is_multinomial()) return copy_weights().colwise().sum().minCoeff() / total_weight_;
  Vector totals = Vector::Zero(level_count_);
  for (Index i = 0; i < row_count_; ++i) totals[static_cast<Index>(levels_[i])] += weights_[i];
  return totals.minCoeff() / total_weight_;
}

void Outcomes::clip_predictors(Vectors<double> predictors, double min_probability) const {
  const double low = link_->forward(min_probability), high = link_->forward(1 - min_probability);
  Eigen::Map<Matrix, 0, Eigen::OuterStride<>> values(predictors.data, row_count_, predictors.count,
                                                     Eigen::OuterStride<>(predictors.stride));
  if (!is_multinomial()) {
    values = values.cwiseMax(low).cwiseMin(high);
    return;
  }
  for (auto row : values.rowwise()) row = row.cwiseMax(row.maxCoeff() + low);
}

double Outcomes::differentiate(RowRange rows, Vectors<const double> predictors,
                               Vectors<double> scores, Vectors<double> curvatures) const {
  if (is_multinomial()) return differentiate_multinomial(rows, predictors, scores, curvatures);
  return link_->differentiate({.successes = weights_.data() + height_ + rows.first,
                               .failures = weights_.data() + rows.first,
                               .row_count = rows.count,
                               .is_binary = is_binary_},
                              predictors.data + rows.first, Information::observed,
                              scores.data + rows.first, curvatures.data + rows.first);
}

// The kernels take the log odds against the first level, a block of rows at a time.
double Outcomes::differentiate_multinomial(RowRange rows, Vectors<const double> predictors,
                                           Vectors<double> scores,
                                           Vectors<double> probabilities) const {
  const PolytomousModel model{
      .logits = Logits::multinomial, .link = link_, .level_count = level_count_, .parallel = false};
  thread_local Scratch<double> scratch;
  double* log_odds = scratch.reserve(2 * level_count_ * block_rows);
  double* block_probabilities = log_odds + level_count_ * block_rows;
  double value = 0;
  for (Index first = rows.first, end = first + rows.count; first < end; first += block_rows) {
    const Index count = std::min(block_rows, end - first);
    const auto view = [&](auto vectors, Index k) {
      return Vector::Map(vectors.data + k * vectors.stride + first, count);
    };
    for (Index k = 1; k < level_count_; ++k)
      Vector::Map(log_odds + (k - 1) * count, count) = view(predictors, k) - view(predictors, 0);
    const auto logits = model.view_logits<double>(log_odds, count);
    model.get_kernels().probabilities(logits, block_probabilities);
    value += model.get_kernels().differentiate(
        logits, {.observed = &levels_[first], .weights = &weights_[first]}, Information::observed,
        log_odds, nullptr);
    view(scores, 0).setZero();
    for (Index k = 1; k < level_count_; ++k) {
      view(scores, k) = Vector::Map(log_odds + (k - 1) * count, count);
      view(scores, 0) -= view(scores, k);
    }
    for (Index k = 0; k < level_count_; ++k)
      view(probabilities, k) = Vector::Map(block_probabilities + k * count, count);
  }
  return value;
}

}  // namespace logitcore
