#include "regularization/path_solver.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

namespace logitcore {
namespace {

// The tolerance is at most this fraction of the strength.
constexpr double max_relative_tolerance = 1e-2;
constexpr double null_model_tolerance = 1e-11;
// Far from the solution most violations are spurious, so a round at most triples the working set.
constexpr Index min_added_count = 200;
// A working set that is known to be incomplete is solved to this fraction of its violation.
constexpr double provisional_ratio = 0.1;
constexpr double long_step_ratio = 0.01;
constexpr int max_multiplier_update_count = 100;

Iterate make_initial_iterate(const PathProblem& problem, Index row_count, VectorView scales) {
  const Index count = problem.coordinate_count();
  Iterate iterate{.penalties = {},
                  .working_set = {},
                  .point = problem.start,
                  .gradient = Vector::Zero(count),
                  .tolerances = Vector::Ones(count)};
  iterate.penalties.reserve(count);
  const double root_count = std::sqrt(static_cast<double>(row_count));
  for (Index coordinate = 0; coordinate < count; ++coordinate) {
    const bool is_slack = coordinate >= problem.coefficient_count();
    const Index column = coordinate % problem.column_count();
    const double scale = is_slack ? 1 : scales[column], factor = problem.factors[coordinate];
    CoordinatePenalty penalty{.l1 = factor * problem.l1_ratio * scale,
                              .l2 = factor * (1 - problem.l1_ratio) * scale * scale,
                              .lower = problem.lower[coordinate],
                              .upper = problem.upper[coordinate]};
    const double value = iterate.point[coordinate] = penalty.clip(iterate.point[coordinate]);
    if (scale == 0) {
      penalty.lower = penalty.upper = value;
    } else if (!is_slack && problem.column_norms[column] > 0) {
      // A rare level has a small gradient and a small curvature.
      iterate.tolerances[coordinate] = std::min(scale, problem.column_norms[column] / root_count);
    }
    iterate.penalties.push_back(penalty);
    if (value != 0 || (factor == 0 && !penalty.is_fixed()))
      iterate.working_set.push_back(coordinate);
  }
  return iterate;
}

}  // namespace

PathSolver::PathSolver(const PathProblem& problem, const Outcomes& outcomes,
                       VectorView column_scales, double tolerance, ExecutionContext& context)
    : problem_(problem),
      tolerance_(tolerance),
      iterate_(make_initial_iterate(problem, outcomes.row_count(), column_scales)),
      loss_(problem, outcomes, context),
      screen_(loss_),
      newton_(loss_, iterate_) {
  // A penalised coordinate whose bounds exclude 0 is in the working set, but must not move yet.
  std::vector<std::pair<Index, CoordinatePenalty>> suspended;
  for (const Index coordinate : iterate_.working_set) {
    if (problem.factors[coordinate] == 0) continue;
    CoordinatePenalty& penalty = iterate_.penalties[coordinate];
    suspended.emplace_back(coordinate, penalty);
    penalty.lower = penalty.upper = iterate_.point[coordinate];
  }
  newton_.evaluate_loss();
  newton_.minimize(null_model_tolerance);
  for (const auto& [coordinate, penalty] : suspended) iterate_.penalties[coordinate] = penalty;
  screen_.update_gradients(iterate_);
  max_lasso_strength_ = compute_max_lasso_strength(column_scales);
  iterate_.strength = problem.l1_ratio > 0 ? max_lasso_strength_ / problem.l1_ratio : HUGE_VAL;
  // A product with a factor costs as much for a few levels as for all.
  has_full_working_set_ =
      !problem.design.is_dense() && problem.coordinate_count() <= max_eager_size;
  if (has_full_working_set_) {
    iterate_.working_set.resize(problem.coordinate_count());
    std::iota(iterate_.working_set.begin(), iterate_.working_set.end(), 0);
  }
  if (problem.has_constraints()) {
    loss_.enable_constraints();
    newton_.restart();
    screen_.update_gradients(iterate_);
  }
}

double PathSolver::compute_max_lasso_strength(VectorView column_scales) const {
  double strength = 0;
  for (Index coordinate = 0; coordinate < problem_.coefficient_count(); ++coordinate) {
    const double weight =
        problem_.factors[coordinate] * column_scales[coordinate % problem_.column_count()];
    // The iterate's strength is still 0, so the slope is the gradient in a feasible direction.
    if (weight > 0)
      strength = std::max(strength, std::abs(iterate_.compute_slope(coordinate)) / weight);
  }
  return strength;
}

bool PathSolver::solve(double strength, Index remaining_count) {
  const double previous = std::exchange(iterate_.strength, strength);
  const double log_step = strength > 0 ? std::log(previous / strength) : HUGE_VAL;
  // A long step is better predicted by the quadratic model than by the path's direction.
  constexpr double max_log_step = 0.5;
  has_direction_ = last_log_step_ > 0 && log_step > 0 && last_log_step_ < max_log_step &&
                   log_step < 2 * last_log_step_;
  const double tolerance =
      strength > 0 ? std::min(tolerance_, max_relative_tolerance * strength) : tolerance_;
  shrink_working_set();
  // The sequential strong rule, which is too permissive for a long step.
  const double screening_strength = std::clamp(2 * strength - previous, 0.8 * strength, strength);
  const double provisional_tolerance = grow_working_set(screening_strength, tolerance);
  newton_.start_strength(has_direction_ ? log_step / last_log_step_ : 0, remaining_count);
  last_log_step_ = log_step;

  bool has_converged = minimize(provisional_tolerance, tolerance);
  for (int count = 0; has_converged && loss_.update_multipliers(tolerance); ++count) {
    newton_.evaluate_loss();
    has_converged = count < max_multiplier_update_count && minimize(tolerance, tolerance);
  }
  return has_converged;
}

// Alternates between the working set, which is first solved to `inner_tolerance`, and the others.
bool PathSolver::minimize(double inner_tolerance, double tolerance) {
  while (true) {
    const bool has_converged = newton_.minimize(inner_tolerance);
    screen_.update_gradients(iterate_);
    const std::size_t size = iterate_.working_set.size();
    const bool is_final = inner_tolerance == tolerance;
    inner_tolerance = grow_working_set(iterate_.strength, tolerance);
    if (is_final && iterate_.working_set.size() == size) return has_converged;
  }
}

void PathSolver::shrink_working_set() {
  if (has_full_working_set_) return;
  Coordinates kept = newton_.get_cached_coordinates();
  std::ranges::sort(kept);
  const auto cached_count = std::ssize(kept);
  for (const Index coordinate : iterate_.working_set) {
    if (iterate_.point[coordinate] != 0 || iterate_.penalties[coordinate].l1 == 0)
      kept.push_back(coordinate);
  }
  std::ranges::inplace_merge(kept, kept.begin() + cached_count);
  kept.erase(std::ranges::unique(kept).begin(), kept.end());
  iterate_.working_set = std::move(kept);
}

// Adds coordinates that would violate their conditions at `screening_strength`, and returns the
// tolerance to which the new working set should be solved.
double PathSolver::grow_working_set(double screening_strength, double tolerance) {
  Coordinates& working_set = iterate_.working_set;
  const Index size = std::ssize(working_set);
  std::vector<std::pair<double, Index>> ranked;
  for (Index coordinate = 0, next = 0; coordinate < iterate_.point.size(); ++coordinate) {
    if (next < size && working_set[next] == coordinate) {
      ++next;
      continue;
    }
    const CoordinatePenalty& penalty = iterate_.penalties[coordinate];
    const double gradient = iterate_.gradient[coordinate];
    if (std::abs(gradient) <= screening_strength * penalty.l1) continue;
    const double violation = std::abs(penalty.compute_slope(0, gradient, screening_strength)) /
                             iterate_.tolerances[coordinate];
    if (violation <= tolerance) continue;
    if (penalty.l1 == 0) {
      working_set.push_back(coordinate);
    } else {
      ranked.emplace_back(violation, coordinate);
    }
  }
  double inner_tolerance = tolerance;
  // After a long step, the added coordinates will make others violate their conditions.
  if (!has_direction_ && !ranked.empty()) {
    const double violation = iterate_.compute_violation(std::ranges::max(ranked).second);
    inner_tolerance = std::max(tolerance, long_step_ratio * violation);
  }
  if (const Index limit = std::max(min_added_count, 2 * size); std::ssize(ranked) > limit) {
    std::ranges::nth_element(ranked, ranked.begin() + limit, std::greater());
    const double omitted_violation = iterate_.compute_violation(ranked[limit].second);
    inner_tolerance = std::max(tolerance, provisional_ratio * omitted_violation);
    ranked.resize(limit);
  }
  for (const auto& [_, coordinate] : ranked) working_set.push_back(coordinate);
  std::sort(working_set.begin() + size, working_set.end());
  std::ranges::inplace_merge(working_set, working_set.begin() + size);
  return inner_tolerance;
}

}  // namespace logitcore
