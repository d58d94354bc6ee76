#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "density/log_density.hpp"

namespace logitcore {

// A proposed Newton or quasi-Newton step.
struct StepSummary {
  double eta_change;      // Over the rows that matter.
  double max_eta_change;  // Over all rows.
  double predicted_increase;
  double rounding_error;  // In the density's value.
  bool is_hessian_current;
};

enum class StepDecision : std::uint8_t { converged, stalled, reuse_hessian, recompute_hessian };

// Decides from the sequence of steps when to stop, and when to recompute the Hessian.
class ConvergenceTest {
 public:
  explicit ConvergenceTest(const DensityTraits& traits)
      : is_exact_(traits.has_exact_information),
        // An outlier dominates the information until its weight, which decreases by a factor of e
        // per step, is below the inverse of its value. Meanwhile the density may increase by less
        // than its rounding error.
        max_stall_count_(std::log(traits.design_max_abs / max_inlier_magnitude)) {}

  StepDecision evaluate(const StepSummary& step) {
    const bool is_stalled = step.is_hessian_current &&
                            step.predicted_increase < step.rounding_error &&
                            step.eta_change > 0.5 * last_newton_eta_change_;
    if (is_stalled && step.max_eta_change < max_rounding_eta_change) return StepDecision::converged;
    contraction_ = std::min(1.0, step.eta_change / last_eta_change_);
    const StepDecision decision =
        is_exact_ ? evaluate_exact(step, is_stalled) : evaluate_inexact(step);
    if (step.is_hessian_current) last_newton_eta_change_ = step.eta_change;
    last_eta_change_ = step.eta_change;
    last_predicted_increase_ = step.predicted_increase;
    return decision;
  }

  // Until convergence, at the latest step's linear rate.
  double estimate_remaining_steps() const {
    return std::log(last_eta_change_ / exact_tolerance) / std::log(1 / contraction_);
  }

 private:
  static constexpr double exact_tolerance = 1e-7;
  // A stalled step below this change in eta is rounding error, and counts as convergence.
  static constexpr double max_rounding_eta_change = 1e-5;
  // Only an outlier is larger on the standardised scale.
  static constexpr double max_inlier_magnitude = 1e4;

  // A current Hessian squares the error. The test needs one, so it is recomputed after the step
  // that is expected to be the last.
  StepDecision evaluate_exact(const StepSummary& step, bool is_stalled) {
    if (step.is_hessian_current && step.eta_change < exact_tolerance)
      return StepDecision::converged;
    if (is_stalled && ++stall_count_ > max_stall_count_) return StepDecision::stalled;
    const double next_change =
        step.eta_change * (step.is_hessian_current ? step.eta_change : contraction_);
    return next_change < exact_tolerance ||
                   step.predicted_increase > 0.25 * last_predicted_increase_
               ? StepDecision::recompute_hessian
               : StepDecision::reuse_hessian;
  }

  // An inexact Hessian only reduces the error, and is recomputed only if the weights change.
  StepDecision evaluate_inexact(const StepSummary& step) const {
    constexpr double tolerance = 1e-8;
    if (step.eta_change * std::max(contraction_, 1e-3) < tolerance) return StepDecision::converged;
    return step.predicted_increase > 1 ? StepDecision::recompute_hessian
                                       : StepDecision::reuse_hessian;
  }

  bool is_exact_;
  double max_stall_count_;
  int stall_count_ = 0;
  double contraction_ = 1;
  double last_newton_eta_change_ = HUGE_VAL;
  double last_eta_change_ = 0;
  double last_predicted_increase_ = HUGE_VAL;
};

}  // namespace logitcore
