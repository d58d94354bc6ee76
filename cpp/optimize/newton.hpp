#pragma once

#include <cstdint>

#include "density/log_density.hpp"
#include "linalg/bordered_cholesky.hpp"

namespace logitcore {

enum class OptimizeStatus : std::uint8_t {
  // A full Newton step would move no linear predictor. For a likelihood with a well-conditioned
  // information this proves that the maximum exists: see docs/fitting.md.
  converged,
  // The objective no longer increases but the steps do not shrink, as under separation.
  stalled,
  failed,
};

struct OptimizeResult {
  Vector point;
  double value;
  BorderedCholesky information;
  OptimizeStatus status;
  int iteration_count;
};

// Newton's method with step halving, which for the logit link is IWLS. Where the information is
// expensive or inexact, one factorisation serves several steps, with BFGS corrections. A
// likelihood with many rows starts from the maximum for a subsample.
// The search fails at once if the first information has a pivot below `min_initial_pivot`.
OptimizeResult maximize(const LogDensity& density, Vector start, ExecutionContext& context,
                        double min_initial_pivot = 0);

}  // namespace logitcore
