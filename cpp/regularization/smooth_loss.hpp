#pragma once

#include <span>

#include "regularization/problem.hpp"

namespace logitcore {

// Cache-aligned vectors over the padded rows, one per predictor.
class RowVectors {
 public:
  RowVectors(Index height, Index count) : values_(height * count), height_(height) {}

  auto operator[](Index k) { return Vector::Map(&values_[k * height_], height_); }
  auto operator[](Index k) const { return Vector::Map(&values_[k * height_], height_); }
  Vectors<double> view() {
    return {.data = values_.data(), .count = std::ssize(values_) / height_, .stride = height_};
  }

 private:
  Buffer<double> values_;
  Index height_;
};

// The differentiable part of the objective: minus the mean log likelihood, plus the augmented
// Lagrangian of the constraints. It keeps the rows' values at the last point that it evaluated.
class SmoothLoss {
 public:
  SmoothLoss(const PathProblem& problem, const Outcomes& outcomes, ExecutionContext& context);

  const PathProblem& problem() const { return problem_; }
  const Outcomes& outcomes() const { return outcomes_; }
  ExecutionContext& context() const { return context_; }
  const RowVectors& predictors() const { return predictors_; }
  const RowVectors& scores() const { return scores_; }
  const RowVectors& curvatures() const { return curvatures_; }
  double log_likelihood() const { return log_likelihood_; }
  double constraint_weight() const { return constraint_weight_; }

  // Returns the loss at `point`, which is 0 outside `coordinates`, and sets their gradients.
  double evaluate(std::span<const Index> coordinates, const Vector& point, Vector& gradient);
  // Sets the gradients of further coordinates at the same point.
  void compute_gradients(std::span<const Index> coordinates, Vector& gradient) const;
  double estimate_evaluation_cost(std::span<const Index> coordinates) const;

  // The rows' second derivatives by predictors k and l, given a copy of `curvatures()`.
  Vector compute_hessian_weights(const RowVectors& curvatures, Index k, Index l) const;

  // The constraints are ignored until this is called.
  void enable_constraints();
  // Updates the Lagrange multipliers, unless no constraint is violated by more than `tolerance`.
  // Returns whether it did.
  bool update_multipliers(double tolerance);

 private:
  class ColumnGroup;

  double evaluate_constraints(const Vector& point);
  void add_constraint_gradients(std::span<const Index> coordinates, Vector& gradient) const;

  const PathProblem& problem_;
  const Outcomes& outcomes_;
  ExecutionContext& context_;
  Vector row_weights_;  // For a multinomial outcome.
  RowVectors predictors_;
  RowVectors scores_;
  RowVectors curvatures_;
  double log_likelihood_ = 0;
  double constraint_weight_ = 0;
  Vector residuals_;    // Of the constraints.
  Vector multipliers_;  // Divided by `constraint_weight_`.
  Vector constraint_gradient_;
};

}  // namespace logitcore
