// The upper bounds come from the dual of logistic regression. Let a step d solve the neighbour's
// problem for the quadratic model of the likelihood, with z^2 = d' H d and m = max |x' d| over the
// rows. Then the probabilities p + t w x' d meet the neighbour's score equations: for any t after a
// drop, and for t = 1 after an addition. If t m < 1 they lie in [0, 1], and their divergence from p
// is at most z^2 ((1 - t m) log(1 - t m) + t m) / m^2, which bounds the neighbour's maximum.
#include "optimize/submodel_bounds.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/cholesky.hpp"

namespace logitcore {
namespace {

using Indices = std::vector<Index>;

// With no pivot below `min_reliable_pivot`, a step's relative error is far below `bound_margin`.
constexpr double min_reliable_pivot = 1e-6;
constexpr double bound_margin = 1e-4;

struct SubmodelStep {
  Vector change;
  double chi_square;  // Wald's for a drop, the score test's for an addition; NaN if unreliable.
};

// The quadratic model of the likelihood around the maximum over the parameters `included`.
class QuadraticModel {
 public:
  QuadraticModel(const GlmLikelihood& likelihood, const Indices& included, const Vector& point,
                 ExecutionContext& context)
      : point_(point) {
    const Derivatives derivatives = likelihood.differentiate(point, Information::observed, context);
    gradient_ = derivatives.gradient;
    information_ = derivatives.information.selfadjointView<Eigen::Lower>();
    const Cholesky factor(information_(included, included));
    const Matrix covariance_factor = factor.compute_inverse_factor();
    covariance_.setZero(point.size(), point.size());
    covariance_(included, included) = covariance_factor * covariance_factor.transpose();
    is_reliable_ = factor.min_pivot() > min_reliable_pivot;
  }

  SubmodelStep compute_drop_step(const Indices& move) const {
    const Cholesky factor(covariance_(move, move));
    if (!is_reliable_ || factor.min_pivot() <= min_reliable_pivot) return unreliable_step_;
    const Vector multipliers = factor.solve(point_(move));
    return {.change = -covariance_(Eigen::all, move) * multipliers,
            .chi_square = multipliers.dot(point_(move))};
  }

  SubmodelStep compute_addition_step(const Indices& move) const {
    // The new columns, residualised on the current ones.
    Matrix residuals = -covariance_ * information_(Eigen::all, move);
    residuals(move, Eigen::all).setIdentity();
    const Matrix information = information_(move, Eigen::all) * residuals;
    const Cholesky factor(information);
    const double min_residual_fraction =
        (information.diagonal().array() / information_.diagonal()(move).array())
            .minCoeff<Eigen::PropagateNaN>();
    if (!is_reliable_ || !(min_residual_fraction * factor.min_pivot() > min_reliable_pivot))
      return unreliable_step_;
    const Vector score = residuals.transpose() * gradient_;
    const Vector slopes = factor.solve(score);
    return {.change = residuals * slopes, .chi_square = slopes.dot(score)};
  }

 private:
  Vector point_;
  Vector gradient_;
  Matrix information_;
  Matrix covariance_;  // Zero outside the current model.
  bool is_reliable_;
  SubmodelStep unreliable_step_{.change = Vector::Zero(point_.size()), .chi_square = NAN};
};

// The maximum absolute change in a linear predictor, for each column of `steps`.
Vector compute_max_eta_changes(const DesignMatrix& design, const Matrix& steps,
                               ExecutionContext& context) {
  Matrix by_block(steps.cols(), (design.row_count() + block_rows - 1) / block_rows);
  const auto visit = [&](RowRange block, Scratch<double>& scratch) {
    auto changes =
        Matrix::Map(scratch.reserve(block.count * steps.cols()), block.count, steps.cols());
    design.multiply(block, view_vectors(steps), nullptr, view_vectors(changes));
    by_block.col(block.first / block_rows) = changes.cwiseAbs().colwise().maxCoeff();
  };
  map_blocks(design.row_count(), static_cast<double>(steps.size()), context, visit);
  return by_block.rowwise().maxCoeff();
}

double compute_drop_bound(double chi_square, double change) {
  const double m = std::max(change, bound_margin);
  return chi_square > 0 ? -(1 - bound_margin) * chi_square * (std::expm1(-m) + m) / (m * m) : 0;
}

double compute_addition_bound(double chi_square, double change) {
  const double m = std::max(change, bound_margin);
  const bool is_bounded = m < 1 - bound_margin && chi_square >= 0;  // False for NaN too.
  if (!is_bounded) return HUGE_VAL;
  return (1 + bound_margin) * chi_square * ((1 - m) * std::log1p(-m) + m) / (m * m);
}

}  // namespace

SubmodelBounds compute_submodel_bounds(const GlmLikelihood& likelihood, const Indices& current,
                                       const Vector& point, const std::vector<Indices>& moves,
                                       ExecutionContext& context) {
  Indices used = current;
  for (const Indices& move : moves) used.insert(used.end(), move.begin(), move.end());
  std::ranges::sort(used);
  used.erase(std::ranges::unique(used).begin(), used.end());
  const auto to_local_indices = [&](Indices parameters) {
    for (Index& j : parameters) j = std::ranges::lower_bound(used, j) - used.begin();
    return parameters;
  };
  const auto is_drop = [&](const Indices& move) {
    return move.empty() || std::ranges::binary_search(current, move.front());
  };

  const GlmLikelihood submodel = likelihood.select_parameters(used);
  const QuadraticModel quadratic(submodel, to_local_indices(current), point(used), context);
  const bool is_logistic = likelihood.family().logistic_counts().has_value();
  const Index count = std::ssize(moves);
  Matrix steps(used.size(), count);
  Vector chi_squares(count);
  for (Index k = 0; k < count; ++k) {
    const Indices move = to_local_indices(moves[k]);
    const SubmodelStep step = is_drop(moves[k]) ? quadratic.compute_drop_step(move)
                                                : quadratic.compute_addition_step(move);
    steps.col(k) = step.change;
    chi_squares[k] = is_logistic ? step.chi_square : NAN;
  }

  SubmodelBounds result{.starts = point.replicate(1, count), .upper_bounds = Vector(count)};
  result.starts(used, Eigen::all) += steps;
  const Vector changes = is_logistic ? compute_max_eta_changes(submodel.design(0), steps, context)
                                     : Vector::Zero(count);
  for (Index k = 0; k < count; ++k) {
    const auto compute_bound = is_drop(moves[k]) ? compute_drop_bound : compute_addition_bound;
    result.upper_bounds[k] = compute_bound(chi_squares[k], changes[k]);
  }
  return result;
}

}  // namespace logitcore
