#pragma once

#include "regularization/gradient_screen.hpp"
#include "regularization/proximal_newton.hpp"

namespace logitcore {

// Minimises, for a descending sequence of strengths,
//   -log likelihood / total weight + strength sum_j factor_j (a |s_j b_j| + (1 - a) (s_j b_j)^2 /
//   2)
// within the bounds and constraints, where a is the L1 ratio and s_j the scale of b_j's column.
// Each strength starts from the last solution, on a working set chosen by the strong rule, and ends
// with a check of the optimality conditions of all coordinates.
class PathSolver {
 public:
  // Fits the unpenalised coordinates. A column's scale is 0 if it is constant; its coefficients
  // then stay at their start. `tolerance` bounds the slopes on the standardised scale.
  PathSolver(const PathProblem& problem, const Outcomes& outcomes, VectorView column_scales,
             double tolerance, ExecutionContext& context);
  PathSolver(const PathSolver&) = delete;
  PathSolver& operator=(const PathSolver&) = delete;

  // The smallest strength at which a lasso's penalised coefficients are 0, without the constraints.
  double max_lasso_strength() const { return max_lasso_strength_; }
  double tolerance() const { return tolerance_; }
  const Iterate& iterate() const { return iterate_; }
  const SmoothLoss& loss() const { return loss_; }
  Index iteration_count() const { return newton_.iteration_count(); }

  // Returns whether it converged. `remaining_count` further strengths will follow.
  bool solve(double strength, Index remaining_count);

 private:
  double compute_max_lasso_strength(VectorView column_scales) const;
  void shrink_working_set();
  double grow_working_set(double screening_strength, double tolerance);
  bool minimize(double inner_tolerance, double tolerance);

  const PathProblem& problem_;
  double tolerance_;
  Iterate iterate_;
  SmoothLoss loss_;
  GradientScreen screen_;
  ProximalNewton newton_;
  double max_lasso_strength_;
  bool has_full_working_set_;   // Whether every coordinate stays in the working set.
  bool has_direction_ = false;  // Whether the path's last step predicts this one.
  double last_log_step_ = 0;
};

}  // namespace logitcore
