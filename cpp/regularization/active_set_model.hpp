#pragma once

#include <deque>
#include <vector>

#include "regularization/hessian_cache.hpp"
#include "regularization/updatable_cholesky.hpp"

namespace logitcore {

// The whole working set is cached up to this size, if a pass for a few columns costs as much.
constexpr Index max_eager_size = 512;

// A quadratic model of the loss for a small active set: a factorised Hessian from an earlier point,
// with L-BFGS corrections. An active-set method minimises the model plus the penalty, so the number
// of steps does not depend on the condition number.
class ActiveSetModel {
 public:
  explicit ActiveSetModel(const SmoothLoss& loss) : loss_(loss), hessian_(loss) {}

  const HessianCache& hessian() const { return hessian_; }
  // The cost of the model's own part of an iteration, with `size` active coordinates.
  static double estimate_iteration_cost(Index size) { return 6 * static_cast<double>(size * size); }

  // Discards the Hessian, so that the next step is an exact proximal Newton step.
  void reset();
  // Sets the working set's entries of `target` to the model's minimum. `candidates` are the free
  // coordinates and those that violate their conditions by more than `tolerance`.
  void minimize(const Iterate& iterate, const Coordinates& candidates, double tolerance,
                Vector& target);
  // Adds the secant pair from an earlier point to the current one. The vectors are by coordinate.
  void add_secant(const Iterate& iterate, const Vector& earlier_point,
                  const Vector& earlier_gradient);

 private:
  // Vectors by slot.
  struct Secant {
    Vector step;
    Vector gradient_change;
  };
  struct Subproblem {
    Vector point;
    Vector slopes;
    std::vector<Interval> intervals;
  };

  void extend_hessian(const Iterate& iterate, const Coordinates& candidates);
  double compute_diagonal(const Iterate& iterate, Index slot) const;
  void set_active_slots(const Iterate& iterate, const std::vector<Index>& slots);
  void remove_active(Index index);
  void restrict_secants(Index slot);
  Vector apply_inverse(const Iterate& iterate, Vector vector) const;
  void descend(const Iterate& iterate, Subproblem& subproblem);
  std::vector<Index> find_entering(const Iterate& iterate, double tolerance,
                                   Subproblem& subproblem) const;

  const SmoothLoss& loss_;
  HessianCache hessian_;
  UpdatableCholesky factor_;
  std::vector<Index> active_;  // The slots of the factor's rows.
  double factor_strength_ = 0;
  std::deque<Secant> secants_;
};

}  // namespace logitcore
