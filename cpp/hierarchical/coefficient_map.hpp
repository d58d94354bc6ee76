#pragma once

#include "hierarchical/conditional_gaussian.hpp"

namespace logitcore::hierarchical {

// The bijection from whitened coordinates v to the coefficients x, given the covariance parameters,
// under which a `ConditionalGaussian` is standard normal. So v is almost independent of those
// parameters, whether the data or the prior determine an effect. It is one chain's workspace.
class CoefficientMap {
 public:
  CoefficientMap(const JointModel& model, const ConditionalGaussian& gaussian);

  // Must precede the other methods.
  void set_covariance_parameters(const double* parameters);

  void transform(const double* v, double* x);
  void whiten(const double* x, double* v);
  // The same for the border alone, which does not depend on the sparse effects.
  void whiten_border(const double* x, double* v) const { border_.whiten(x, v); }
  // The conditional standard deviation of each border coefficient, given the later ones.
  Vector get_border_scales();

  // The log prior density of x and the covariance parameters, plus the map's log Jacobian.
  double compute_log_weight(const double* x, ExecutionContext& context);
  // The gradient of that plus the log likelihood, at the x of the last `transform`. `gradient`
  // holds the log likelihood's by x, and is overwritten.
  void backpropagate(const double* x, double* gradient, double* v_gradient,
                     double* parameter_gradient, ExecutionContext& context);

 private:
  void eliminate_sparse_effects();
  void backpropagate_elimination(const Vector& border_entry_gradient);
  void condition_on_border(const double* x);
  void gather_fixed_effects(const double* x);
  void add_prior_gradient(const double* x, double* gradient, ExecutionContext& context);

  const JointModel& model_;
  const ConditionalGaussian& gaussian_;
  Covariances covariances_;
  ForestGaussian sparse_, border_;
  std::vector<Matrix> precision_gradients_;  // By term.
  Vector fixed_effects_, fixed_gradient_;
  Vector by_border_column_;  // With a further element for the linear term.
  Buffer<double> by_sparse_effect_;
  // Unless the elimination is frozen: Y = L^-1 coupling, its gradient, and a matrix like Y'Y.
  Matrix solutions_, solution_gradient_, product_;
  DesignMatrix solution_columns_;
};

}  // namespace logitcore::hierarchical
