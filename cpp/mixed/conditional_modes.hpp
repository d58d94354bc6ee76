#pragma once

#include "mixed/mixed_model.hpp"

namespace logitcore {

// The Laplace approximation to the effects' conditional distribution.
struct EffectSummary {
  std::vector<Matrix> terms;  // A column per level: its modes, then their covariance matrix.
  Vector row_variances;       // Of each row's A u.
};

// The mode of the spherical effects u given the outcomes and the parameters, and the information
// H = I + A' W A there. It belongs to one thread.
class ConditionalModes {
 public:
  explicit ConditionalModes(const MixedModel& model);

  // Newton's method (penalised IWLS) from `start`. Returns false if the likelihood is zero, or the
  // search fails. It stops once a step is much shorter than the first, so the error is of second
  // order in that of `start`: a search over the parameters needs no more.
  bool find(const Vector& parameters, Vector start, ExecutionContext& context);

  const MixedModel& model() const { return model_; }
  const Vector& parameters() const { return parameters_; }
  const Vector& modes() const { return modes_; }
  // The gradient at `modes()`, and the Newton step that the search did not take.
  const Vector& gradient() const { return gradient_; }
  const Vector& remaining_step() const { return step_; }
  // The log likelihood given the modes, minus half their squared norm.
  double value() const { return value_; }
  const SparseCholesky& information() const { return information_; }

  EffectSummary summarize(ExecutionContext& context);

  // The loadings of a block of rows. They are valid until the next call.
  const double* compute_loadings(RowRange rows);
  // The block's predictor at `effects`, which is written to `eta`.
  PredictorBlock predict(RowRange rows, const double* loadings, const Vector& effects,
                         double* eta) const;

 private:
  // Sets the value, the gradient and the unfactorised information at `effects`.
  void differentiate(const Vector& effects, ExecutionContext& context);

  const MixedModel& model_;
  Vector parameters_;
  Vector fixed_predictor_;
  Vector modes_;
  double value_ = 0;
  Vector gradient_;
  Vector step_;
  SparseCholesky information_;
  Buffer<double> loadings_;
};

}  // namespace logitcore
