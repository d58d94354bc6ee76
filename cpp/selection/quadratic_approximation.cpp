#include "selection/quadratic_approximation.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

namespace logitcore {
namespace {

constexpr Index max_parameters_for_full_table = 256;
constexpr Index max_table_entries = Index{1} << 20;

using Array = Eigen::Map<Eigen::ArrayXd>;

Index get_pair_index(Index k, Index l) {
  return std::max(k, l) * (std::max(k, l) + 1) / 2 + std::min(k, l);
}

// In ascending order.
std::vector<Index> select_cached_parameters(MatrixView points) {
  std::vector<Index> parameters = make_index_range(0, points.rows());
  if (points.rows() <= max_parameters_for_full_table) return parameters;

  const Eigen::ArrayX<Index> nonzero_counts = (points.array() != 0).rowwise().count();
  std::erase_if(parameters, [&](Index j) { return nonzero_counts[j] == 0; });
  std::ranges::sort(parameters, {}, [&](Index j) { return std::pair(-nonzero_counts[j], j); });
  parameters.resize(std::min(std::ssize(parameters), max_table_entries / points.rows()));
  std::ranges::sort(parameters);
  return parameters;
}

struct Moments {
  double mean;
  double variance;
};

// Of a standard normal variable given that it exceeds `bound`.
Moments compute_truncated_moments(double bound) {
  // From here on the tail is exponential to within 2%, and erfc approaches underflow.
  if (bound > 20) return {.mean = bound + 1 / bound, .variance = 1 / (bound * bound)};
  const double hazard = std::sqrt(2 / std::numbers::pi) * std::exp(-bound * bound / 2) /
                        std::erfc(bound / std::numbers::sqrt2);
  return {.mean = hazard, .variance = 1 + hazard * (bound - hazard)};
}

double sum_log_likelihoods(const GlmLikelihood& likelihood, std::span<const Index> rows,
                           const Vector& point) {
  constexpr Index count = kernels::row_multiple;
  const Submodel model = likelihood.drop_zero_parameters(point);
  Buffer<double> eta(count * likelihood.family().predictor_count()), values(count);
  double sum = 0;
  for (const Index row : rows) {
    const RowRange block{.first = row - row % count, .count = count};
    model.likelihood.predict(model.thetas, block, eta.data());
    likelihood.family().row_log_likelihoods(block, eta.data(), values.data());
    sum += values[row % count];
  }
  return std::max(-HUGE_VAL, sum);
}

// An outlier in a column acts as a constraint on the sign of its coefficient: the row's likelihood
// is 1 on one side of zero and 0 on the other. The row's derivatives, which are negligible on that
// side and very large at zero, do not determine the posterior's width.
struct SignConstraint {
  std::vector<Index> rows;  // The outliers.
  double score_per_value;   // Times the value in the column, a row's score.
  double weight;            // Of each row.
};

// If outliers constrain the sign of `parameter` near `point`, the derivatives that give the
// quadratic the mean and variance of the truncated normal, as in expectation propagation. `scores`
// and `weights` are those of the parameter's predictor, for all rows.
std::optional<SignConstraint> find_sign_constraint(const GlmLikelihood& likelihood, Index parameter,
                                                   const Vector& point, const double* scores,
                                                   const double* weights,
                                                   const ExecutionContext& context) {
  // The test step moves an outlier's linear predictor by at least this much.
  constexpr double saturating_shift = 30;
  // The outliers' gradient must exceed that of the other rows by this factor.
  constexpr double min_gradient_ratio = 4;
  // No value of a column with unit variance exceeds this.
  const double bound = std::sqrt(std::max(likelihood.family().observation_count(),
                                          static_cast<double>(likelihood.row_count())));
  if (likelihood.column_max_abs()[parameter] <= bound) return std::nullopt;
  context.throw_if_cancelled();

  std::vector<Index> outliers;
  Scratch<double> scratch;
  const double* column = likelihood.view_column(parameter, scratch);
  double outlier_squares = 0, gradient = 0, curvature = 0;
  for (Index row = 0; row < likelihood.row_count(); ++row) {
    const double value = column[row];
    if (std::abs(value) > bound) {
      outliers.push_back(row);
      outlier_squares += value * value;
    } else {
      gradient += value * scores[row];
      curvature += value * value * weights[row];
    }
  }
  const double slope = gradient + curvature * point[parameter];  // The gradient at zero.

  const double step = saturating_shift / bound;
  const auto evaluate_at = [&](double value) {
    Vector moved = point;
    moved[parameter] = value;
    return sum_log_likelihoods(likelihood, outliers, moved);
  };
  const double above = evaluate_at(step), below = evaluate_at(-step), at_zero = evaluate_at(0);
  const double sign = above > below ? 1 : -1;
  const double outlier_gradient = (at_zero - std::min(above, below)) / step;
  const double other_gradient = std::sqrt(curvature) + std::max(0.0, -sign * slope);
  const bool is_one_sided = std::max(above, below) >= at_zero;
  const bool is_dominant = outlier_gradient > min_gradient_ratio * other_gradient;
  if (!is_one_sided || !is_dominant || curvature <= 0) return std::nullopt;

  const double sd = 1 / std::sqrt(curvature), estimate = slope / curvature;
  const Moments moments = compute_truncated_moments(-sign * estimate / sd);
  const double mean = estimate + sign * sd * moments.mean, precision = curvature / moments.variance;
  return SignConstraint{
      .rows = std::move(outliers),
      .score_per_value = (precision * (mean - point[parameter]) - gradient) / outlier_squares,
      .weight = (precision - curvature) / outlier_squares};
}

}  // namespace

QuadraticApproximation::QuadraticApproximation(SelectionTarget target, MatrixView points,
                                               ExecutionContext& context)
    : likelihood_(&target.likelihood),
      slopes_(points.rows()),
      diagonal_(points.rows()),
      table_column_(points.rows(), absent) {
  const Vector centre = points.rowwise().mean();
  Buffer<double> scores = average_rows(points, context);
  if (target.options.surrogate.uses_sign_constraints)
    apply_sign_constraints(centre, scores, context);
  compute_slopes(centre, std::move(scores), context);
  cache_columns(select_cached_parameters(points), context);
  for (Index j = 0; j < points.rows(); ++j) diagonal_[j] = curvature(j, j);
}

// Stores the rows' mean weights, and returns their mean scores.
Buffer<double> QuadraticApproximation::average_rows(MatrixView points, ExecutionContext& context) {
  const Family& family = likelihood_->family();
  const Index row_count = likelihood_->row_count();
  const Index predictor_count = family.predictor_count();
  const Index pair_count = predictor_count * (predictor_count + 1) / 2;
  const Submodel model = likelihood_->drop_zero_parameters(points);
  const double point_weight = 1 / static_cast<double>(points.cols());

  weights_.resize(pair_count * row_count);
  Buffer<double> scores(predictor_count * row_count);
  const auto operation_count = static_cast<double>(points.cols() * (model.thetas.rows() + 32));
  map_blocks(row_count, operation_count, context, [&](RowRange block, Scratch<double>& scratch) {
    const auto view_rows = [&](Buffer<double>& values, Index k) {
      return Array(values.data() + k * row_count + block.first, block.count);
    };
    for (const auto theta : model.thetas.colwise()) {
      const auto rows =
          model.likelihood.differentiate_rows(theta, block, Information::observed, scratch);
      for (Index k = 0; k < predictor_count; ++k) {
        view_rows(scores, k) += point_weight * Array(rows.scores + k * block.count, block.count);
        for (Index l = 0; l <= k; ++l) {
          const Index pair = get_pair_index(k, l);
          if (family.has_cross_weights(k, l))
            view_rows(weights_, pair) +=
                point_weight * Array(rows.weights + pair * block.count, block.count);
        }
      }
    }
  });
  return scores;
}

// Where several columns have outliers in one row, the last constraint determines its derivatives.
void QuadraticApproximation::apply_sign_constraints(const Vector& centre, Buffer<double>& scores,
                                                    const ExecutionContext& context) {
  const Index row_count = likelihood_->row_count();
  std::vector<std::pair<Index, SignConstraint>> constraints;
  for (Index j = 0; j < likelihood_->parameter_count(); ++j) {
    const Index k = likelihood_->get_predictor_index(j);
    auto constraint = find_sign_constraint(*likelihood_, j, centre, scores.data() + k * row_count,
                                           weights(k, k), context);
    if (constraint) constraints.emplace_back(j, std::move(*constraint));
  }
  for (const auto& [j, constraint] : constraints) {
    const Index k = likelihood_->get_predictor_index(j);
    Scratch<double> scratch;
    const double* column = likelihood_->view_column(j, scratch);
    for (const Index row : constraint.rows) {
      for (Index l = 0; l < likelihood_->family().predictor_count(); ++l) {
        weights_[get_pair_index(k, l) * row_count + row] = l == k ? constraint.weight : 0;
      }
      scores[k * row_count + row] = constraint.score_per_value * column[row];
    }
  }
}

// With W the rows' mean weights, H = X'WX and the slopes are X'(mean score + W X mean theta).
void QuadraticApproximation::compute_slopes(const Vector& centre, Buffer<double> scores,
                                            ExecutionContext& context) {
  const Index row_count = likelihood_->row_count();
  const Index predictor_count = likelihood_->family().predictor_count();
  const Submodel model = likelihood_->drop_zero_parameters(centre);
  const auto operation_count =
      static_cast<double>(model.thetas.rows() + predictor_count * predictor_count);
  map_blocks(row_count, operation_count, context, [&](RowRange block, Scratch<double>& scratch) {
    Array eta(scratch.reserve(block.count), block.count);
    for (Index l = 0; l < predictor_count; ++l) {
      const double* coefficients = model.thetas.data() + model.likelihood.first_parameter(l);
      model.likelihood.design(l).multiply(block, kernels::view_vector(coefficients), nullptr,
                                          view_vectors(eta));
      for (Index k = 0; k < predictor_count; ++k) {
        Array(scores.data() + k * row_count + block.first, block.count) +=
            Eigen::Map<const Eigen::ArrayXd>(weights(k, l) + block.first, block.count) * eta;
      }
    }
  });
  for (Index k = 0; k < predictor_count; ++k) {
    const DesignMatrix& design = likelihood_->design(k);
    slopes_.segment(likelihood_->first_parameter(k), design.column_count()) =
        design.transpose_matvec(scores.data() + k * row_count, context);
  }
}

void QuadraticApproximation::cache_columns(const std::vector<Index>& parameters,
                                           ExecutionContext& context) {
  const GlmLikelihood& full = *likelihood_;
  const GlmLikelihood cached = full.select_parameters(parameters);
  const Index height = full.parameter_count(), entry_count = height * cached.parameter_count();
  const auto add_block = [&](RowRange block, Scratch<double>&, double* sums) {
    for (Index k = 0; k < full.family().predictor_count(); ++k) {
      for (Index l = 0; l < full.family().predictor_count(); ++l) {
        double* out = sums + cached.first_parameter(l) * height + full.first_parameter(k);
        full.design(k).add_gram(block, cached.design(l), weights(k, l) + block.first, out, height);
      }
    }
  };
  table_ = sum_over_blocks(full.row_count(), static_cast<double>(entry_count), entry_count, context,
                           add_block)
               .reshaped(height, cached.parameter_count());
  for (Index column = 0; column < cached.parameter_count(); ++column) {
    table_column_[parameters[column]] = column;
  }
}

const double* QuadraticApproximation::weights(Index predictor, Index other) const {
  return weights_.data() + get_pair_index(predictor, other) * likelihood_->row_count();
}

double QuadraticApproximation::compute_curvature(Index i, Index j) const {
  Scratch<double> first_scratch, second_scratch;
  const double* first = likelihood_->view_column(i, first_scratch);
  const double* second = likelihood_->view_column(j, second_scratch);
  const Index row_count = likelihood_->row_count();
  double sum = 0;
  kernels::get_active_table().compute_gram(
      {.data = &first, .count = 1, .first_row = 0, .row_count = row_count},
      {.data = &second, .count = 1, .first_row = 0, .row_count = row_count},
      weights(likelihood_->get_predictor_index(i), likelihood_->get_predictor_index(j)), &sum, 1);
  return sum;
}

}  // namespace logitcore
