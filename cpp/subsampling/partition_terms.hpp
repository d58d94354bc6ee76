// What one partition contributes to a run on a partitioned table. See docs/subsampling.md.
#pragma once

#include <cstdint>

#include "density/glm_likelihood.hpp"

namespace logitcore {

// The approximate size of each row's Taylor remainder under the Gaussian with this `centre` and
// `covariance_factor`. It is 0 if the row's predictors have standard deviations below `min_sd`, and
// its remainder is below the cube of that. The family must have a bound.
Vector compute_row_importances(const GlmLikelihood& likelihood, const Vector& centre,
                               const Matrix& covariance_factor, double min_sd,
                               ExecutionContext& context);

// The region in which the rows are subsampled: a Mahalanobis distance of up to `radius`.
struct Ellipsoid {
  Vector centre;
  Matrix precision;
  double radius;
};

struct EstimateOptions {
  double max_row_bound;    // See `ControlVariates::Options`.
  double random_row_cost;  // Relative to that of a row in a full pass.
  std::uint64_t seed;
};

// The logarithms of independent, unbiased estimates of the likelihood at each column of `points`.
// They are exact if the family has no bound.
Vector estimate_log_likelihoods(const GlmLikelihood& likelihood, MatrixView points,
                                const Ellipsoid& region, EstimateOptions options,
                                ExecutionContext& context);

}  // namespace logitcore
