// Adaptation of the samplers from a window of burn-in draws.
#pragma once

#include "mcmc/sampler.hpp"

namespace logitcore {

// At most `max_count` columns, evenly spaced and including the last.
Matrix thin_draws(MatrixView draws, Index max_count);

// The factor on each random-walk step that moves its acceptance rate towards `target_acceptance`.
Eigen::ArrayXd compute_step_factors(const SamplerStats& stats, double target_acceptance);

// Each row's correlation between neighbouring draws, about the mean of all chains.
Eigen::ArrayXd compute_lag_one_correlation(const Matrix& draws, Index chain_count);

// The Gaussian with this mean whose precision is the target's curvature averaged over the window.
// It needs few draws, and reflects the high-curvature regions of a skewed posterior.
Gaussian match_curvature(const LogDensity& density, const Window& window, const Vector& mean,
                         ExecutionContext& context);

// Moves a Gaussian towards the window's mean and covariance, with shrinkage for their sampling
// error.
Gaussian match_moments(const Gaussian& gaussian, const Window& window,
                       const MomentOptions& options);

}  // namespace logitcore
