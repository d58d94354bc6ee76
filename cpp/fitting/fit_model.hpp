// Likelihood maximisation, including aliased, ill-conditioned and separated designs.
#pragma once

#include <optional>
#include <vector>

#include "fitting/full_rank.hpp"
#include "fitting/separation.hpp"
#include "optimize/newton.hpp"

namespace logitcore {

struct FitOptions {
  Vector start;                      // A point with a finite likelihood, whose slopes are 0.
  Vector warm_start;                 // If not empty, it replaces `start` in the first search.
  std::vector<Indices> term_groups;  // See `find_pure_cells`.
  ConeSolver solve_cone;
  // Whether to replace the observed information, which the search uses, by the expected one.
  bool needs_expected_information;
};

// The limit of a likelihood along its separating directions.
struct Limit {
  Separation separation;
  Matrix infinite_signs;  // See `FamilyLimit`.
  SparseMatrix basis;     // Of the coordinates of the information.
};

struct FitResult {
  // The working coordinates, in which everything else is expressed, unless they are the model's.
  std::optional<ColumnSpace> space;
  std::optional<Limit> limit;
  Index rank = 0;
  // Under separation, its point is the part that stays finite. It counts all searches' iterations.
  OptimizeResult search{};
  bool converged = false;
};

// A column beyond this magnitude on the standardised scale can prevent convergence.
constexpr double extreme_outlier_threshold = 1e5;

FitResult fit_model(const GlmModel& model, const FitOptions& options, ExecutionContext& context);

// The point of a binomial model that fits the null intercept minus the offset by least squares.
Vector fit_initial_point(const GlmModel& model, ExecutionContext& context);

}  // namespace logitcore
