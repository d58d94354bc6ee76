#pragma once

#include <functional>
#include <variant>

#include "optimize/newton.hpp"

namespace logitcore {

// A point that Newton's method is about to evaluate.
struct Trial {
  Vector point;
  Vector step;                // From the best point so far; empty at the start.
  double predicted_increase;  // To first order; infinite at the start.
};

using StopCondition = std::function<bool(const Trial&)>;

// `maximize`, which ends without evaluating the first trial that satisfies `should_stop`. It
// leaves `differentiate_at_maximum`, whose matrix is dense, to the caller.
std::variant<OptimizeResult, Trial> maximize_until(const LogDensity& density, Vector start,
                                                   const StopCondition& should_stop,
                                                   ExecutionContext& context);

}  // namespace logitcore
