#include "optimize/matrix_free.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "density/posterior.hpp"
#include "optimize/line_search.hpp"
#include "optimize/preconditioner.hpp"
#include "optimize/secant_updates.hpp"

namespace logitcore {
namespace {

constexpr Index max_secant_count = 10;
// The distance from the maximum at which the search ends, in standard errors.
constexpr double distance_tolerance = 1e-5;
// A larger distance suffices if it is spread over so many coefficients that none changes by more
// than `coefficient_tolerance`.
constexpr double spread_distance_tolerance = 1e-3;
constexpr double coefficient_tolerance = 2e-7;
// The weights settle early, so the preconditioner is rebuilt at ever longer intervals.
constexpr int first_rebuild_iteration = 25;

// `bound` is P^-1 g, the step if the likelihood had no curvature.
bool has_converged(double squared_distance, const Vector& step, const Vector& bound) {
  const double max_change =
      std::max(step.lpNorm<Eigen::Infinity>(), bound.lpNorm<Eigen::Infinity>());
  const double tolerance =
      max_change < coefficient_tolerance ? spread_distance_tolerance : distance_tolerance;
  return squared_distance < tolerance * tolerance;
}

}  // namespace

// A short quasi-Newton step does not prove convergence, as the search may not have met the flattest
// direction yet. But no direction is flatter than the penalty P, so g' P^-1 g bounds the squared
// distance from the maximum. The pivots need no penalty, and are measured by the step instead.
OptimizeResult maximize_matrix_free(const GlmLikelihood& likelihood,
                                    const QuadraticPenalty& penalty, Vector start,
                                    Index max_gradient_count, ExecutionContext& context) {
  const Posterior density(likelihood, penalty);
  Vector point = std::move(start);
  Derivatives current = density.differentiate(point, DerivativeOrder::first, context);
  Preconditioner preconditioner(likelihood, penalty, point, context);
  SecantUpdates updates(max_secant_count, true);
  const Eigen::ArrayXd precisions = penalty.compute_diagonal();
  Vector variances = (precisions > 0).select(precisions.inverse(), 0);
  variances(preconditioner.pivots()).setZero();

  Index gradient_count = 1;
  const auto try_step = [&](const Vector& step) {
    ++gradient_count;
    Derivatives trial = density.differentiate(point + step, DerivativeOrder::first, context);
    const double rounding_error =
        relative_rounding_error *
        (likelihood.family().observation_count() + std::abs(current.value));
    if (!(trial.value >= current.value - rounding_error)) return false;
    point += step;
    updates.add(step, current.gradient - trial.gradient, preconditioner);
    current = std::move(trial);
    return true;
  };

  OptimizeStatus status = OptimizeStatus::failed;
  int iteration_count = 0;
  for (int next_rebuild = first_rebuild_iteration; gradient_count < max_gradient_count;) {
    if (++iteration_count == next_rebuild) {
      preconditioner = Preconditioner(likelihood, penalty, point, context);
      next_rebuild *= 2;
    }
    const Vector step = updates.solve(current.gradient, preconditioner);
    const Vector bound = current.gradient.cwiseProduct(variances);
    const double squared_distance = current.gradient.dot(step + bound);
    if (has_converged(squared_distance, step, bound)) {
      point += step;
      status = OptimizeStatus::converged;
      break;
    }
    if (!std::isfinite(squared_distance) || !halve_until_accepted(point, step, try_step)) break;
  }
  return {.point = std::move(point),
          .value = current.value,
          .information = {},
          .status = status,
          .iteration_count = iteration_count};
}

}  // namespace logitcore
