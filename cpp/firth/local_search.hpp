// Local maxima of Firth's penalised likelihood, optionally on an affine subspace.
#pragma once

#include <optional>
#include <span>

#include "density/glm_likelihood.hpp"
#include "linalg/bordered_cholesky.hpp"

namespace logitcore {

struct FirthProblem {
  GlmLikelihood likelihood;
  std::optional<Matrix> plane;  // Orthonormal columns along which a point may move.
  double min_safe_pivot;        // Of an information that gives accurate results.
  double value_tolerance;       // Modes whose values differ by less are the same.
};

struct FirthMode {
  Vector point;
  CovarianceFactor covariance_factor;  // Of the inverse information, on the plane if there is one.
  double value = 0;
  bool has_converged = false;
  bool is_reliable = false;  // It has converged, with a well-conditioned information.
  int iteration_count = 0;
};

// Each row's weight in the expected information.
Vector compute_expected_weights(const GlmLikelihood& likelihood, VectorView point,
                                ExecutionContext& context);

// The rows at a mode. A row's leverage is its weight times its variance.
struct ModeRows {
  ModeRows(const GlmLikelihood& likelihood, const FirthMode& mode, ExecutionContext& context);

  // Whether a search would lead from a point with `other_weights` to this mode.
  bool is_in_basin(const Vector& other_weights) const;

  Vector weights;
  Vector variances;  // Of the linear predictors.
};

// The mode that `start` leads to.
FirthMode find_local_mode(const FirthProblem& problem, const Vector& start,
                          ExecutionContext& context);
// The same, unless the search enters the basin of one of `known_modes`.
std::optional<FirthMode> find_new_mode(const FirthProblem& problem, const Vector& start,
                                       std::span<const ModeRows> known_modes,
                                       ExecutionContext& context);

// A point near the mode that `start` leads to if `row` is left out.
Vector approach_mode_without_row(const FirthProblem& problem, const Vector& start, Index row,
                                 ExecutionContext& context);

struct UnpenalizedStart {
  Vector point;
  bool is_near_maximum = false;  // If false, the data are probably separated.
};

// A point near the maximum of `likelihood`, or far enough along a separating direction.
UnpenalizedStart approach_unpenalized_maximum(const GlmLikelihood& likelihood, Vector start,
                                              ExecutionContext& context);

}  // namespace logitcore
