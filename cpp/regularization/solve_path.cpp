#include "regularization/solve_path.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "design/standardize.hpp"
#include "regularization/path_solver.hpp"

namespace logitcore {
namespace {

// The coordinates that are nonzero. Constraints hold only within the tolerance, and can leave
// residues of that size.
Coordinates find_nonzero(const PathSolver& solver) {
  const PathProblem& problem = solver.loss().problem();
  const double min_magnitude = problem.has_constraints() ? 100 * solver.tolerance() : 0;
  Coordinates nonzero = solver.iterate().working_set;
  std::erase_if(nonzero, [&](Index j) {
    return std::abs(solver.iterate().point[j]) <= (problem.factors[j] > 0 ? min_magnitude : 0);
  });
  return nonzero;
}

Index count_terms(const PathProblem& problem, const Coordinates& coordinates) {
  std::vector<char> is_selected(problem.column_count() + 1);
  problem.for_each_column(coordinates, [&](Index k, Index coordinate, const ColumnView&) {
    is_selected[1 + problem.term_indices[coordinate - k * problem.column_count()]] = 1;
  });
  return std::count(is_selected.begin() + 1, is_selected.end(), 1);
}

// `finish_strength` returns the log likelihood to record. The path ends after the first strength at
// which its negative exceeds `max_loss_ratio` times that of the first.
PathStatistics run_solver(PathSolver& solver, std::span<const double> strengths,
                          double max_loss_ratio, const auto& finish_strength) {
  PathStatistics statistics;
  for (Index k = 0, iteration_count = 0; k < std::ssize(strengths); ++k) {
    statistics.has_converged.push_back(solver.solve(strengths[k], std::ssize(strengths) - k - 1));
    statistics.log_likelihoods.push_back(finish_strength());
    statistics.selected_counts.push_back(
        count_terms(solver.loss().problem(), find_nonzero(solver)));
    statistics.iteration_counts.push_back(solver.iteration_count() - iteration_count);
    iteration_count = solver.iteration_count();
    if (statistics.log_likelihoods[k] / statistics.log_likelihoods[0] > max_loss_ratio) {
      solver.loss().context().add_progress(std::ssize(strengths) - k);
      break;
    }
    solver.loss().context().add_progress(1);
  }
  return statistics;
}

// Each column's scale on the rows of positive weight, or 0 if it is constant there.
class ScaleEstimator {
 public:
  ScaleEstimator(const Outcomes& training, bool has_sampling_weights, bool centre)
      : row_weights_(training.compute_row_weights()), centre_(centre) {
    for (Index row = 0; row < training.row_count(); ++row) {
      if (row_weights_[row] > 0) rows_.push_back(row);
    }
    const Index count = std::ssize(rows_);
    if (has_sampling_weights) row_weights_ *= static_cast<double>(count) / training.total_weight();
    total_weight_ = row_weights_.sum();
    values_.resize(count + 1);
    sparse_weights_.resize(count + 1);
    dense_weights_ = gather_values(row_weights_.data(), std::span<const Index>(rows_), count);
    if (std::ranges::all_of(dense_weights_, [](double x) { return x == 1; }))
      dense_weights_.clear();
  }

  double measure(const ColumnView& column, double gap_factor) {
    const ColumnScale scale =
        column.is_dense ? measure_dense(column, gap_factor) : measure_sparse(column, gap_factor);
    return scale.max_abs == 0 ? 0 : scale.scale;
  }

 private:
  ColumnScale measure_dense(const ColumnView& column, double gap_factor) {
    const Index count = std::ssize(rows_);
    for (Index i = 0; i < count; ++i) values_[i] = column.values[rows_[i]];
    return standardize(values_.head(count),
                       dense_weights_.empty() ? nullptr : dense_weights_.data(), centre_,
                       gap_factor);
  }

  // The first row stands for all the zeros, if there are any.
  ColumnScale measure_sparse(const ColumnView& column, double gap_factor) {
    Index count = 0;
    for (Index k = 0; k < column.count; ++k) {
      if (row_weights_[column.rows[k]] == 0) continue;
      values_[++count] = column.values[k];
      sparse_weights_[count] = row_weights_[column.rows[k]];
    }
    values_[0] = 0;
    sparse_weights_[0] = std::max(0.0, total_weight_ - sparse_weights_.segment(1, count).sum());
    const Index first = count == std::ssize(rows_) ? 1 : 0;
    return standardize(values_.segment(first, count + 1 - first), &sparse_weights_[first], centre_,
                       gap_factor);
  }

  Vector row_weights_;
  bool centre_;
  double total_weight_;
  std::vector<Index> rows_;
  Vector values_;
  Vector sparse_weights_;
  Buffer<double> dense_weights_;  // Empty if all are 1.
};

PathStatistics validate_fold(const PathProblem& problem, const Outcomes& outcomes, const Fold& fold,
                             const FoldScaling& scaling, std::span<const double> strengths,
                             double tolerance, double max_loss_ratio, ExecutionContext& context) {
  const Outcomes training = outcomes.subtract_rows(fold.rows, fold.weights);
  const Outcomes held_out = outcomes.select_rows(fold.rows, fold.weights);
  ScaleEstimator estimator(training, scaling.has_sampling_weights, problem.has_intercept);
  Vector scales = Vector::Ones(problem.column_count());
  for (Index j = problem.has_intercept ? 1 : 0; j < scales.size(); ++j) {
    context.throw_if_cancelled();
    scales[j] = estimator.measure(problem.columns[j], scaling.gap_factors[j]);
  }
  PathSolver solver(problem, training, scales, tolerance, context);
  const Index height = compute_padded_height(std::ssize(fold.rows));
  RowVectors predictors(height, problem.predictor_count), scores = predictors, curvatures = scores;
  // Without a cap on its loss, one outlier would choose the strength.
  const double min_probability = std::max(2e-5 * training.compute_min_frequency(), 1e-15);
  return run_solver(solver, strengths, max_loss_ratio, [&] {
    for (Index k = 0; k < problem.predictor_count; ++k) {
      const auto source = solver.loss().predictors()[k];
      for (Index i = 0; i < std::ssize(fold.rows); ++i) predictors[k][i] = source[fold.rows[i]];
    }
    held_out.clip_predictors(predictors.view(), min_probability);
    return held_out.differentiate({.first = 0, .count = height}, predictors.view(), scores.view(),
                                  curvatures.view());
  });
}

}  // namespace

PathResult solve_path(const PathProblem& problem, const Outcomes& outcomes,
                      std::span<const double> strengths, double tolerance,
                      ExecutionContext& context) {
  const Vector scales = (problem.column_norms.array() > 0).cast<double>();
  PathSolver solver(problem, outcomes, scales, tolerance, context);
  PathResult result{.max_lasso_strength = solver.max_lasso_strength(),
                    .points = {.column_count = problem.coordinate_count()},
                    .statistics = {}};
  result.statistics = run_solver(solver, strengths, HUGE_VAL, [&] {
    for (const Index coordinate : find_nonzero(solver))
      result.points.append(coordinate, solver.iterate().point[coordinate]);
    result.points.finish_row();
    return solver.loss().log_likelihood();
  });
  return result;
}

std::vector<PathStatistics> cross_validate_path(const PathProblem& problem,
                                                const Outcomes& outcomes,
                                                std::span<const Fold> folds,
                                                const FoldScaling& scaling,
                                                std::span<const double> strengths, double tolerance,
                                                double max_loss_ratio, ExecutionContext& context) {
  std::vector<PathStatistics> results(folds.size());
  parallel_for(context, std::ssize(folds), [&](Index k) {
    results[k] = validate_fold(problem, outcomes, folds[k], scaling, strengths, tolerance,
                               max_loss_ratio, context);
  });
  return results;
}

Vector compute_column_norms(std::span<const ColumnView> columns) {
  Vector norms(std::ssize(columns));
  for (Index j = 0; j < norms.size(); ++j)
    norms[j] = Vector::Map(columns[j].values, columns[j].count).norm();
  return norms;
}

}  // namespace logitcore
