#pragma once

#include "regularization/active_set_model.hpp"
#include "regularization/coordinate_descent.hpp"

namespace logitcore {

// Minimises the loss plus the penalty over the working set. Each step minimises a quadratic model,
// by whichever of two methods is estimated to be cheaper, and is followed by a line search.
class ProximalNewton {
 public:
  ProximalNewton(SmoothLoss& loss, Iterate& iterate);

  Index iteration_count() const { return iteration_count_; }
  // The coordinates that must stay in the working set, as the model uses their gradients.
  const std::vector<Index>& get_cached_coordinates() const {
    return model_.hessian().coordinates();
  }

  // Evaluates the loss at the iterate, which must precede the other methods.
  void evaluate_loss();
  // The same, after the loss has changed its Hessian.
  void restart();
  // Starts a new strength, which `remaining_count` others follow. Its logarithm has changed by
  // `step_ratio` times as much as the last one's; 0 if the path gives no direction.
  void start_strength(double step_ratio, Index remaining_count);
  // Returns whether no violation on the working set exceeds `tolerance`, or rounding error.
  bool minimize(double tolerance);

 private:
  struct Snapshot {
    Vector point;
    Vector gradient;
  };

  double compute_max_violation() const;
  bool is_within_rounding_error(double tolerance) const;
  Coordinates find_candidates(double tolerance) const;
  bool prefers_active_set(const Coordinates& candidates) const;
  bool take_step(double violation, double tolerance);
  void accumulate_stale_cost(double contraction, const Coordinates& candidates);
  bool search_line(bool halves);
  void extrapolate(double step_ratio);

  SmoothLoss& loss_;
  Iterate& iterate_;
  ActiveSetModel model_;
  CoordinateDescent descent_;
  double loss_value_ = 0;
  double last_decrease_ = 0;  // Of the objective.
  Vector target_;
  Vector predicted_gradient_;  // At the new strength; empty after its first step.
  Snapshot before_step_;
  Snapshot before_strength_;
  Index iteration_count_ = 0;
  bool is_on_path_ = false;  // Whether the strength's start was extrapolated.

  // The costs that choose the method, and decide when the Hessian is recomputed.
  Index remaining_count_ = 0;
  double sweep_count_ = 0;  // At this strength.
  double expected_sweep_count_;
  double stale_hessian_cost_ = 0;
};

}  // namespace logitcore
