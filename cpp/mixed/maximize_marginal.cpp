#include "mixed/maximize_marginal.hpp"

#include <cmath>
#include <utility>

#include "optimize/line_search.hpp"
#include "optimize/secant_updates.hpp"

namespace logitcore {
namespace {

struct IdentityInformation {
  static Vector solve(Vector vector) { return vector; }
};

}  // namespace

MarginalMaximum maximize_marginal(MarginalLikelihood& likelihood, Vector origin,
                                  const Matrix& basis, const Vector& initial_modes,
                                  double tolerance, ExecutionContext& context) {
  constexpr int max_iterations = 50;
  constexpr int max_trials = 30;
  // A step is extended while the slope along it keeps this fraction of its initial value.
  constexpr double max_slope_ratio = 0.9;

  MarginalMaximum result{.evaluation =
                             likelihood.evaluate(std::move(origin), initial_modes, context)};
  MarginalEvaluation& current = result.evaluation;
  if (!std::isfinite(current.value)) return result;
  SecantUpdates secants(max_iterations, false);
  Vector gradient = basis.transpose() * current.gradient;
  for (; result.iteration_count < max_iterations; ++result.iteration_count) {
    const Vector step = secants.solve(gradient, IdentityInformation());
    const double slope = step.dot(gradient);
    result.has_converged = slope < tolerance * tolerance;
    if (result.has_converged) break;

    const Vector start = current.point, direction = basis * step;
    const double max_length =
        (1 + start.lpNorm<Eigen::Infinity>()) / direction.lpNorm<Eigen::Infinity>();
    const double noise = 1000 * relative_rounding_error * (1 + std::abs(current.value));
    double length = std::min(1.0, max_length), accepted_length = 0;
    for (int trial = 0; trial < max_trials; ++trial) {
      auto candidate = likelihood.evaluate(start + length * direction, current.modes, context);
      if (candidate.value < current.value - noise) {
        if (accepted_length > 0) break;
        length /= 3;
        continue;
      }
      current = std::move(candidate);
      accepted_length = length;
      length *= 3;
      if (trial > 0 && accepted_length < 1) break;
      if (current.gradient.dot(direction) < max_slope_ratio * slope || length > max_length) break;
    }
    if (accepted_length == 0) break;
    const Vector previous = std::exchange(gradient, basis.transpose() * current.gradient);
    secants.add(accepted_length * step, previous - gradient, IdentityInformation());
  }
  return result;
}

}  // namespace logitcore
