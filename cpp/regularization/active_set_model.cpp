#include "regularization/active_set_model.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <ranges>
#include <utility>

namespace logitcore {
namespace {

// The Hessian is singular if columns are dependent, as all levels of a factor are. With this
// relative damping, a step in a null direction runs to the next kink or bound.
constexpr double relative_damping = 1e-11;
constexpr double min_curvature = 1e-100;
constexpr Index max_secant_count = 8;
// The factor is rebuilt if the L2 penalty's strength has changed by this ratio.
constexpr double max_strength_ratio = 1.3;

Vector gather_slots(const Vector& values, const std::vector<Index>& slots) {
  Vector gathered(std::ssize(slots));
  for (Index i = 0; i < gathered.size(); ++i) gathered[i] = values[slots[i]];
  return gathered;
}

}  // namespace

void ActiveSetModel::reset() {
  hessian_.clear();
  active_.clear();
  secants_.clear();
}

void ActiveSetModel::minimize(const Iterate& iterate, const Coordinates& candidates,
                              double tolerance, Vector& target) {
  extend_hessian(iterate, candidates);
  const Index size = hessian_.size();
  Subproblem subproblem{.point = gather_slots(iterate.point, hessian_.coordinates()),
                        .slopes = Vector::Zero(size),
                        .intervals = std::vector<Interval>(size)};
  std::vector<Index> slots;
  for (const Index coordinate : candidates) {
    const Index slot = slots.emplace_back(hessian_.get_slot(coordinate));
    subproblem.slopes[slot] = iterate.compute_slope(coordinate);
    subproblem.intervals[slot] = iterate.penalties[coordinate].find_smooth_interval(
        iterate.point[coordinate], subproblem.slopes[slot]);
  }
  // A further round lets coordinates enter on the model's gradient, which can save a pass.
  const double affordable_count =
      loss_.estimate_evaluation_cost(iterate.working_set) / estimate_iteration_cost(size);
  for (int round_count = static_cast<int>(std::clamp(affordable_count, 1.0, 8.0));;) {
    set_active_slots(iterate, slots);
    descend(iterate, subproblem);
    if (--round_count == 0) break;
    slots = find_entering(iterate, tolerance, subproblem);
    if (slots.empty()) break;
    slots.insert(slots.end(), active_.begin(), active_.end());
  }
  for (const Index coordinate : iterate.working_set) {
    const Index slot = hessian_.get_slot(coordinate);
    target[coordinate] = slot >= 0 ? subproblem.point[slot] : iterate.point[coordinate];
  }
}

void ActiveSetModel::add_secant(const Iterate& iterate, const Vector& earlier_point,
                                const Vector& earlier_gradient) {
  if (std::ssize(secants_) == max_secant_count) secants_.pop_front();
  const std::vector<Index>& coordinates = hessian_.coordinates();
  secants_.push_back(
      {.step = gather_slots(iterate.point, coordinates) - gather_slots(earlier_point, coordinates),
       .gradient_change = gather_slots(iterate.gradient, coordinates) -
                          gather_slots(earlier_gradient, coordinates)});
}

void ActiveSetModel::extend_hessian(const Iterate& iterate, const Coordinates& candidates) {
  const auto is_missing = [&](Index coordinate) { return hessian_.get_slot(coordinate) < 0; };
  if (std::ranges::none_of(candidates, is_missing)) return;
  const PathProblem& problem = loss_.problem();
  const bool is_eager =
      !problem.design.is_dense() && std::ssize(iterate.working_set) <= max_eager_size;
  Coordinates missing;
  std::ranges::copy_if(is_eager ? iterate.working_set : candidates, std::back_inserter(missing),
                       is_missing);
  const Index old_size = hessian_.size();
  hessian_.extend(missing);
  for (auto& [step, gradient_change] : secants_) {
    step.conservativeResize(hessian_.size());
    step.tail(std::ssize(missing)).setZero();
    gradient_change.conservativeResize(hessian_.size());
    for (Index slot = old_size; slot < hessian_.size(); ++slot)
      gradient_change[slot] = hessian_.get_column(slot).dot(step);
  }
}

double ActiveSetModel::compute_diagonal(const Iterate& iterate, Index slot) const {
  const double l2 = iterate.penalties[hessian_.coordinates()[slot]].l2;
  return (1 + relative_damping) * hessian_.get_column(slot)[slot] + factor_strength_ * l2 +
         min_curvature;
}

void ActiveSetModel::set_active_slots(const Iterate& iterate, const std::vector<Index>& slots) {
  std::vector<char> is_requested(hessian_.size()), is_active(hessian_.size());
  for (const Index slot : slots) is_requested[slot] = 1;
  for (const Index slot : active_) is_active[slot] = 1;
  Index change_count = 0;
  for (Index slot = 0; slot < hessian_.size(); ++slot) {
    change_count += is_requested[slot] != is_active[slot] ? 1 : 0;
    if (is_requested[slot] == 0) restrict_secants(slot);
  }
  const auto [weaker, stronger] = std::minmax(factor_strength_, iterate.strength);
  const bool is_outdated = loss_.problem().l1_ratio < 1 && stronger > max_strength_ratio * weaker;
  const Index size = std::ssize(slots);
  if (active_.empty() || is_outdated || 6 * change_count > size) {
    active_ = slots;
    factor_strength_ = iterate.strength;
    Matrix matrix(size, size);
    for (Index j = 0; j < size; ++j) {
      const auto column = hessian_.get_column(slots[j]);
      matrix(j, j) = compute_diagonal(iterate, slots[j]);
      for (Index i = j + 1; i < size; ++i) matrix(i, j) = column[slots[i]];
    }
    return factor_.factorize(std::move(matrix), loss_.context());
  }
  for (Index index = std::ssize(active_) - 1; index >= 0; --index) {
    if (is_requested[active_[index]] == 0) remove_active(index);
  }
  for (const Index slot : slots) {
    if (is_active[slot] != 0) continue;
    const double diagonal = compute_diagonal(iterate, slot);
    factor_.append(gather_slots(hessian_.get_column(slot), active_), diagonal,
                   relative_damping * diagonal);
    active_.push_back(slot);
  }
}

void ActiveSetModel::remove_active(Index index) {
  restrict_secants(active_[index]);
  factor_.remove(index);
  active_.erase(active_.begin() + index);
}

// Removes an inactive slot's movement from the pairs, with its effect on the other gradients.
void ActiveSetModel::restrict_secants(Index slot) {
  for (auto& [step, gradient_change] : secants_) {
    if (step[slot] != 0)
      gradient_change -= std::exchange(step[slot], 0) * hessian_.get_column(slot);
  }
}

// The two-loop recursion of L-BFGS on the active slots, around the factor.
Vector ActiveSetModel::apply_inverse(const Iterate& iterate, Vector vector) const {
  constexpr double min_cosine = 1e-6;
  Vector l2(vector.size());
  for (Index i = 0; i < l2.size(); ++i)
    l2[i] = iterate.strength * iterate.penalties[hessian_.coordinates()[active_[i]]].l2;
  struct Correction {
    Vector step;
    Vector change;
    double curvature;
    double weight;
  };
  std::vector<Correction> corrections;
  for (const Secant& secant : std::views::reverse(secants_)) {
    Vector step = gather_slots(secant.step, active_);
    Vector change = gather_slots(secant.gradient_change, active_) + l2.cwiseProduct(step);
    const double curvature = step.dot(change);
    if (!(curvature > min_cosine * step.norm() * change.norm())) continue;
    const double weight = step.dot(vector) / curvature;
    vector -= weight * change;
    corrections.push_back({.step = std::move(step),
                           .change = std::move(change),
                           .curvature = curvature,
                           .weight = weight});
  }
  factor_.solve(vector);
  for (const auto& [step, change, curvature, weight] : std::views::reverse(corrections))
    vector += (weight - change.dot(vector) / curvature) * step;
  return vector;
}

// Moves towards the minimum on the active slots. A slot that reaches the end of its interval stays
// there, and the others continue.
void ActiveSetModel::descend(const Iterate& iterate, Subproblem& subproblem) {
  auto& [point, slopes, intervals] = subproblem;
  while (!active_.empty()) {
    loss_.context().throw_if_cancelled();
    const Vector step = -apply_inverse(iterate, gather_slots(slopes, active_));
    const auto get_limit = [&](Index i) {
      return step[i] > 0 ? intervals[active_[i]].high : intervals[active_[i]].low;
    };
    Vector max_lengths(step.size());
    double length = 1;
    for (Index i = 0; i < step.size(); ++i) {
      max_lengths[i] = step[i] != 0 ? (get_limit(i) - point[active_[i]]) / step[i] : HUGE_VAL;
      length = std::min(length, max_lengths[i]);
    }
    slopes *= 1 - length;
    for (Index i = step.size() - 1; i >= 0; --i) {
      const Index slot = active_[i];
      if (max_lengths[i] <= length) {
        point[slot] = get_limit(i);
        remove_active(i);
      } else {
        const auto [low, high] = intervals[slot];
        point[slot] = std::clamp(point[slot] + length * step[i], low, high);
      }
    }
    if (length == 1) return;
  }
}

// The inactive slots that violate their conditions under the model's gradient.
std::vector<Index> ActiveSetModel::find_entering(const Iterate& iterate, double tolerance,
                                                 Subproblem& subproblem) const {
  const Vector step = subproblem.point - gather_slots(iterate.point, hessian_.coordinates());
  std::vector<char> is_active(hessian_.size());
  for (const Index slot : active_) is_active[slot] = 1;
  std::vector<Index> entering;
  for (Index slot = 0; slot < hessian_.size(); ++slot) {
    if (is_active[slot] != 0) continue;
    const Index coordinate = hessian_.coordinates()[slot];
    const CoordinatePenalty& penalty = iterate.penalties[coordinate];
    const double value = subproblem.point[slot];
    const double gradient = iterate.gradient[coordinate] + hessian_.get_column(slot).dot(step);
    const double slope = penalty.compute_slope(value, gradient, iterate.strength);
    if (!(std::abs(slope) > tolerance * iterate.tolerances[coordinate])) continue;
    subproblem.slopes[slot] = slope;
    subproblem.intervals[slot] = penalty.find_smooth_interval(value, slope);
    entering.push_back(slot);
  }
  return entering;
}

}  // namespace logitcore
