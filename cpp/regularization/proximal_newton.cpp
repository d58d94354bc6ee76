#include "regularization/proximal_newton.hpp"

#include <algorithm>
#include <cmath>

#include "optimize/line_search.hpp"

namespace logitcore {
namespace {

constexpr int max_iteration_count = 1000;
// The search ends after this many steps that lower neither the objective nor the violation.
constexpr int max_stalled_count = 10;
constexpr double sufficient_decrease = 1e-4;
// Coordinate descent reduces the violation by these factors before the next expansion, which is
// nearly exact along a path.
constexpr double forcing_ratio = 0.05, path_forcing_ratio = 0.003;

constexpr Index max_active_set_size = 3000;
constexpr double negligible_cost = 1e6;
constexpr double max_hessian_use_count = 16;
constexpr double initial_sweep_count = 20;
constexpr double preparation_sweep_count = 2;  // The cost of weighting the columns.
constexpr double typical_iteration_count = 3;
// A new Hessian reduces the violation by about this factor per step.
constexpr double fresh_contraction = 0.02;

}  // namespace

ProximalNewton::ProximalNewton(SmoothLoss& loss, Iterate& iterate)
    : loss_(loss),
      iterate_(iterate),
      model_(loss),
      descent_(loss),
      target_(iterate.point),
      before_step_{.point = iterate.point, .gradient = iterate.gradient},
      before_strength_(before_step_),
      expected_sweep_count_(initial_sweep_count) {}

void ProximalNewton::evaluate_loss() {
  loss_value_ = loss_.evaluate(iterate_.working_set, iterate_.point, iterate_.gradient);
}

void ProximalNewton::restart() {
  model_.reset();
  evaluate_loss();
}

void ProximalNewton::start_strength(double step_ratio, Index remaining_count) {
  remaining_count_ = remaining_count;
  is_on_path_ = step_ratio > 0;
  const bool has_hessian = model_.hessian().size() > 0;
  if (sweep_count_ > 0) expected_sweep_count_ = sweep_count_;
  sweep_count_ = 0;
  // With this pair, the model's first step follows the path's direction.
  if (has_hessian && step_ratio > 0 && !loss_.problem().has_constraints())
    model_.add_secant(iterate_, before_strength_.point, before_strength_.gradient);
  for (const Index coordinate : iterate_.working_set)
    target_[coordinate] = iterate_.point[coordinate] - before_strength_.point[coordinate];
  predicted_gradient_.resize(0);
  if (has_hessian && step_ratio > 0) {
    predicted_gradient_ =
        iterate_.gradient + step_ratio * (iterate_.gradient - before_strength_.gradient);
  }
  before_strength_.point = iterate_.point;
  before_strength_.gradient = iterate_.gradient;
  if (!has_hessian && step_ratio > 0) extrapolate(step_ratio);
}

// Tries a multiple of the last strength's step, which is in `target_`.
void ProximalNewton::extrapolate(double step_ratio) {
  for (const Index coordinate : iterate_.working_set) {
    const double value = iterate_.point[coordinate];
    const auto [low, high] = iterate_.penalties[coordinate].find_smooth_interval(value, 0);
    target_[coordinate] = iterate_.is_free(coordinate)
                              ? std::clamp(value + step_ratio * target_[coordinate], low, high)
                              : value;
  }
  search_line(false);
}

bool ProximalNewton::minimize(double tolerance) {
  double violation = compute_max_violation(), min_violation = violation;
  for (int count = 0, stalled_count = 0; !(violation <= tolerance); ++count) {
    if (count == max_iteration_count) return false;
    if (stalled_count == max_stalled_count) return is_within_rounding_error(tolerance);
    ++iteration_count_;
    const bool has_moved = take_step(violation, tolerance);
    const double contraction = compute_max_violation() / violation;
    violation = compute_max_violation();
    const bool has_improved =
        violation < min_violation || last_decrease_ > relative_rounding_error * loss_value_;
    stalled_count = has_moved && has_improved ? 0 : stalled_count + 1;
    min_violation = std::min(min_violation, violation);
    if (!has_moved || stalled_count > 1) {
      model_.reset();
    } else if (model_.hessian().size() > 0) {
      accumulate_stale_cost(contraction, find_candidates(tolerance));
    }
  }
  return true;
}

double ProximalNewton::compute_max_violation() const {
  double violation = std::isfinite(loss_value_) ? 0 : HUGE_VAL;
  for (const Index coordinate : iterate_.working_set)
    violation = std::max(violation, iterate_.compute_violation(coordinate));
  return violation;
}

// A gradient's rounding error is proportional to its column's norm, which an outlier can inflate.
bool ProximalNewton::is_within_rounding_error(double tolerance) const {
  const PathProblem& problem = loss_.problem();
  const double root_count = std::sqrt(static_cast<double>(loss_.outcomes().row_count()));
  return std::isfinite(loss_value_) && std::ranges::all_of(iterate_.working_set, [&](Index j) {
           const double size = problem.column_norms[j % problem.column_count()] / root_count;
           const double error = relative_rounding_error * (size + 10 * loss_.constraint_weight());
           return std::abs(iterate_.compute_slope(j)) <= tolerance * iterate_.tolerances[j] + error;
         });
}

Coordinates ProximalNewton::find_candidates(double tolerance) const {
  Coordinates candidates;
  for (const Index coordinate : iterate_.working_set) {
    // The gradients shrink with the strength, so most violations at its start resolve themselves.
    const bool is_transient =
        predicted_gradient_.size() > 0 &&
        iterate_.penalties[coordinate].compute_slope(
            iterate_.point[coordinate], predicted_gradient_[coordinate], iterate_.strength) == 0;
    if (iterate_.is_free(coordinate) ||
        (!is_transient && iterate_.compute_violation(coordinate) > tolerance / 2)) {
      candidates.push_back(coordinate);
    }
  }
  return candidates;
}

bool ProximalNewton::prefers_active_set(const Coordinates& candidates) const {
  if (loss_.constraint_weight() > 0) return true;
  const Index size = std::ssize(candidates);
  if (size > max_active_set_size) return false;
  const double hessian_cost = model_.hessian().estimate_cost(candidates);
  if (hessian_cost < negligible_cost) return true;
  const double evaluation_cost = loss_.estimate_evaluation_cost(iterate_.working_set);
  // A Hessian serves several strengths of a path, and one that exists has no further cost.
  const double use_count =
      model_.hessian().size() > 0
          ? max_hessian_use_count
          : std::min(max_hessian_use_count, 0.5 + static_cast<double>(remaining_count_) / 2);
  const double active_set_cost =
      hessian_cost / use_count +
      typical_iteration_count * (evaluation_cost + ActiveSetModel::estimate_iteration_cost(size));
  const double sweep_cost =
      1.5 * EntryCounts(loss_.problem(), iterate_.working_set).estimate_product_cost();
  return active_set_cost <
         std::max(expected_sweep_count_, sweep_count_) * sweep_cost + 3 * evaluation_cost;
}

bool ProximalNewton::take_step(double violation, double tolerance) {
  const Coordinates candidates = find_candidates(tolerance);
  predicted_gradient_.resize(0);
  if (!prefers_active_set(candidates)) {
    model_.reset();
    const double inner_tolerance =
        std::max(tolerance / 2, (is_on_path_ ? path_forcing_ratio : forcing_ratio) * violation);
    sweep_count_ += preparation_sweep_count + descent_.minimize(iterate_, inner_tolerance, target_);
    return search_line(true);
  }
  if (model_.hessian().size() == 0) stale_hessian_cost_ = 0;
  model_.minimize(iterate_, candidates, tolerance / 2, target_);
  if (!search_line(true)) return false;
  model_.add_secant(iterate_, before_step_.point, before_step_.gradient);
  return true;
}

// The Hessian is discarded once its slow convergence has cost as much as a new one.
void ProximalNewton::accumulate_stale_cost(double contraction, const Coordinates& candidates) {
  const double efficiency = std::log(contraction) / std::log(fresh_contraction);
  stale_hessian_cost_ += (1 - std::clamp(efficiency, 0.0, 1.0)) *
                         (loss_.estimate_evaluation_cost(iterate_.working_set) +
                          ActiveSetModel::estimate_iteration_cost(std::ssize(candidates)));
  if (stale_hessian_cost_ >= model_.hessian().estimate_cost(candidates)) model_.reset();
}

// Moves the iterate towards `target_`, and returns whether it found a lower objective. A full step
// gives exactly the target, and so exact zeros and bounds.
bool ProximalNewton::search_line(bool halves) {
  const Coordinates& coordinates = iterate_.working_set;
  const Index size = std::ssize(coordinates);
  Vector start(size), full_step(size);
  for (Index i = 0; i < size; ++i) {
    const Index coordinate = coordinates[i];
    start[i] = before_step_.point[coordinate] = iterate_.point[coordinate];
    before_step_.gradient[coordinate] = iterate_.gradient[coordinate];
    full_step[i] = target_[coordinate] - start[i];
  }
  last_decrease_ = 0;
  if (!full_step.allFinite() || full_step.isZero(0)) return false;
  const double start_value = loss_value_;
  const auto try_step = [&](const Vector& step) {
    double linear_change = 0, penalty_change = 0, size_of_terms = start_value;
    for (Index i = 0; i < size; ++i) {
      const CoordinatePenalty& penalty = iterate_.penalties[coordinates[i]];
      const double value = iterate_.point[coordinates[i]] =
          step[i] == full_step[i] ? target_[coordinates[i]] : penalty.clip(start[i] + step[i]);
      linear_change += before_step_.gradient[coordinates[i]] * (value - start[i]);
      penalty_change += iterate_.strength * penalty.compute_change(start[i], value);
      size_of_terms += std::abs(before_step_.gradient[coordinates[i]] * start[i]);
    }
    evaluate_loss();
    last_decrease_ = start_value - loss_value_ - penalty_change;
    return last_decrease_ >= -sufficient_decrease * std::min(0.0, linear_change + penalty_change) -
                                 relative_rounding_error * size_of_terms;
  };
  if (halves ? halve_until_accepted(start, full_step, try_step) : try_step(full_step)) return true;
  for (Index i = 0; i < size; ++i) iterate_.point[coordinates[i]] = start[i];
  evaluate_loss();
  last_decrease_ = 0;
  return false;
}

}  // namespace logitcore
