// Solutions and held-out losses along a sequence of strengths.
#pragma once

#include <span>
#include <vector>

#include "regularization/problem.hpp"

namespace logitcore {

struct PathStatistics {
  // Each has an entry per strength.
  std::vector<double> log_likelihoods;
  std::vector<Index> selected_counts;  // Of the terms.
  std::vector<Index> iteration_counts;
  std::vector<bool> has_converged;
};

struct PathResult {
  double max_lasso_strength = 0;
  SparseMatrix points;  // A row per strength.
  PathStatistics statistics;
};

// The columns must be scaled already. Both functions add 1 to the progress per strength solved.
PathResult solve_path(const PathProblem& problem, const Outcomes& outcomes,
                      std::span<const double> strengths, double tolerance,
                      ExecutionContext& context);

// The part of each row that a fold holds out.
struct Fold {
  std::vector<Index> rows;
  Matrix weights;  // As in `Outcomes`.
};

// How each fold standardises its training rows: see `standardize`.
struct FoldScaling {
  Vector gap_factors;         // By column.
  bool has_sampling_weights;  // Then the training weights are scaled to a mean of 1.
};

// Solves the path on each fold's complement, in parallel. The log likelihoods are those of the
// held-out rows. A fold ends once their loss exceeds `max_loss_ratio` times its first value.
std::vector<PathStatistics> cross_validate_path(const PathProblem& problem,
                                                const Outcomes& outcomes,
                                                std::span<const Fold> folds,
                                                const FoldScaling& scaling,
                                                std::span<const double> strengths, double tolerance,
                                                double max_loss_ratio, ExecutionContext& context);

Vector compute_column_norms(std::span<const ColumnView> columns);

}  // namespace logitcore
