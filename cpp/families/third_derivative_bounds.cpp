// The families' bounds for subsampling. docs/subsampling.md derives them.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "families/binomial.hpp"
#include "families/polytomous.hpp"

namespace logitcore {
namespace {

using RowValues = Eigen::Array<double, Eigen::Dynamic, 1, 0, block_rows>;
using LevelOutcomes = kernels::PolytomousOutcomes<double>;

// The bound for binomial rows, whose predictors `eta` change at the rates `limits`.
RowValues bound_binomial_rows(const Link& link, kernels::BinomialCounts<double> counts,
                              const RowValues& eta, const RowValues& limits, double radius) {
  const RowValues low = eta - radius * limits, high = eta + radius * limits;
  RowValues bounds(eta.size());
  link.bound_third_derivative(counts, low.data(), high.data(), bounds.data());
  return bounds * limits.cube();
}

// The (logit, predictor) matrix of `kernels::Logits`.
Matrix build_logit_matrix(const PolytomousModel& model) {
  const Index count = model.level_count - 1;
  Matrix matrix = Matrix::Ones(count, model.predictor_count());
  matrix.rightCols(count).setIdentity();
  return matrix;
}

// Each level's log odds, less their mean.
Matrix build_level_contrasts(const PolytomousModel& model) {
  const Matrix logits = build_logit_matrix(model);
  Matrix contrasts = Matrix::Zero(model.level_count, logits.cols());
  for (Index k = 0; k < logits.rows(); ++k) {
    contrasts.row(k + 1) = logits.row(k);
    if (model.logits == Logits::adjacent) contrasts.row(k + 1) += contrasts.row(k);
  }
  return contrasts.rowwise() - contrasts.colwise().mean();
}

// The derivative is minus the third central moment of the levels' rates of change, which is at most
// their range cubed over 6 sqrt(3).
void bound_multinomial_rows(LevelOutcomes outcomes, Eigen::Map<const Matrix> limits, double* out) {
  for (Index i = 0; i < limits.rows(); ++i) {
    double largest = 0, second = 0;
    for (const double limit : limits.row(i)) {
      second = std::max(second, std::min(largest, limit));
      largest = std::max(largest, limit);
    }
    out[i] = outcomes.weights[i] * std::pow(largest + second, 3) / (6 * std::numbers::sqrt3);
  }
}

// The logits, and then the gap between each and the next.
Matrix build_cumulative_contrasts(const PolytomousModel& model) {
  const Matrix logits = build_logit_matrix(model);
  const Index gap_count = logits.rows() - 1;
  Matrix contrasts(logits.rows() + gap_count, logits.cols());
  contrasts << logits, logits.topRows(gap_count) - logits.bottomRows(gap_count);
  return contrasts;
}

// The log odds of a link's probability, on a line through `eta` with a slope of up to `limits`.
struct LogOddsBounds {
  RowValues value, slope;  // At `eta`, and by it.
  RowValues slope_change;  // These three bound magnitudes within the radius.
  RowValues second, third;
};

LogOddsBounds bound_log_odds(const Link& link, const RowValues& eta, const RowValues& limits,
                             double radius) {
  const Index row_count = eta.size();
  const RowValues zeros = RowValues::Zero(row_count), ones = RowValues::Ones(row_count);
  if (link.is_canonical)
    return {.value = eta, .slope = ones, .slope_change = zeros, .second = zeros, .third = zeros};
  RowValues value = zeros, slope = zeros, curvature = zeros, third = zeros;
  for (const double sign : {1, -1}) {
    const kernels::BinomialCounts<double> counts{.successes = (sign > 0 ? ones : zeros).data(),
                                                 .failures = (sign > 0 ? zeros : ones).data(),
                                                 .row_count = row_count,
                                                 .is_binary = false};
    RowValues values(row_count), scores(row_count), weights(row_count);
    link.row_log_likelihoods(counts, eta.data(), values.data());
    link.differentiate(counts, eta.data(), Information::observed, scores.data(), weights.data());
    value += sign * values;
    slope += sign * scores;
    curvature += sign * weights;
    third += bound_binomial_rows(link, counts, eta, limits, radius);
  }
  const RowValues second = curvature.abs() * limits.square() + radius * third;
  return {.value = value,
          .slope = slope,
          .slope_change = (limits > 0).select(radius * second / limits, zeros),
          .second = second,
          .third = third};
}

// With P(Y <= level k) = F(-logit k), a level's log probability is that of a failure at the
// threshold below it, plus that of a success at the one above it, plus log(1 - exp(-gap)) for the
// gap between the log odds of F at those two.
void bound_cumulative_rows(const PolytomousModel& model, LevelOutcomes outcomes,
                           const Matrix& contrasts, const Eigen::Map<const Matrix>& limits,
                           double radius, double* out) {
  const Index logit_count = model.level_count - 1, row_count = limits.rows();
  auto bounds = Eigen::ArrayXd::Map(out, row_count).setZero();
  const RowValues zeros = RowValues::Zero(row_count);
  RowValues rates(row_count);
  const auto add_threshold = [&](bool is_above) {
    RowValues eta = zeros, weights = zeros;
    rates = zeros;
    for (Index i = 0; i < row_count; ++i) {
      const Index k = static_cast<Index>(outcomes.observed[i]) - (is_above ? 0 : 1);
      if (k < 0 || k == logit_count) continue;
      eta[i] = -contrasts(i, k);
      rates[i] = limits(i, k);
      weights[i] = outcomes.weights[i];
    }
    bounds += bound_binomial_rows(*model.link,
                                  {.successes = (is_above ? weights : zeros).data(),
                                   .failures = (is_above ? zeros : weights).data(),
                                   .row_count = row_count,
                                   .is_binary = false},
                                  eta, rates, radius);
    return bound_log_odds(*model.link, eta, rates, radius);
  };
  const LogOddsBounds below = add_threshold(false), above = add_threshold(true);
  for (Index i = 0; i < row_count; ++i) {
    const auto level = static_cast<Index>(outcomes.observed[i]);
    if (level == 0 || level == logit_count) continue;
    // These bound the gap's derivatives. The first separates a shift of both thresholds.
    const double slope_difference =
        std::abs(above.slope[i] - below.slope[i]) + above.slope_change[i] + below.slope_change[i];
    const double first = slope_difference * rates[i] + (below.slope[i] + below.slope_change[i]) *
                                                           limits(i, logit_count + level - 1);
    const double second = above.second[i] + below.second[i];
    const double third = above.third[i] + below.third[i];
    // The term's derivatives by the gap are q, -q (1 + q) and q (1 + q) (1 + 2 q), and q decreases.
    const double min_gap = above.value[i] - below.value[i] - radius * first;
    const double q = 1 / std::expm1(min_gap);
    const double bound = q * (third + (1 + q) * first * (3 * second + (1 + 2 * q) * first * first));
    bounds[i] += min_gap > 0 ? outcomes.weights[i] * bound : HUGE_VAL;
  }
}

}  // namespace

std::optional<ThirdDerivativeBound> Binomial::make_third_derivative_bound() const {
  if (link_.bound_third_derivative == nullptr) return std::nullopt;
  const auto evaluate = [this](RowRange rows, const double* eta, const double* limits,
                               double radius, double* out) {
    Eigen::ArrayXd::Map(out, rows.count) =
        bound_binomial_rows(link_, counts(rows), Eigen::ArrayXd::Map(eta, rows.count),
                            Eigen::ArrayXd::Map(limits, rows.count), radius);
  };
  return ThirdDerivativeBound{.contrasts = Matrix::Ones(1, 1), .evaluate = evaluate};
}

std::optional<ThirdDerivativeBound> Polytomous::make_third_derivative_bound() const {
  const bool is_cumulative = model_.logits == Logits::cumulative;
  if (is_cumulative && model_.link->bound_third_derivative == nullptr) return std::nullopt;
  const Matrix contrasts =
      is_cumulative ? build_cumulative_contrasts(model_) : build_level_contrasts(model_);
  const auto evaluate = [=, this](RowRange rows, const double* eta, const double* limits,
                                  double radius, double* out) {
    const Eigen::Map<const Matrix> limit_matrix(limits, rows.count, contrasts.rows());
    if (!is_cumulative) return bound_multinomial_rows(levels(rows), limit_matrix, out);
    const Matrix values = Matrix::Map(eta, rows.count, contrasts.cols()) * contrasts.transpose();
    bound_cumulative_rows(model_, levels(rows), values, limit_matrix, radius, out);
  };
  return ThirdDerivativeBound{.contrasts = contrasts, .evaluate = evaluate};
}

}  // namespace logitcore
