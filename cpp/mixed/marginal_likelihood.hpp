// A mixed model's likelihood with the random effects integrated out, and its exact gradient.
//
// The Laplace approximation is F = l(u) - |u|^2 / 2 - log det(H) / 2 at the mode u. With s, w and
// w' for each row's score, weight and weight slope, and h = a' H^-1 a for its row a of A, the
// determinant depends on the row's predictor through t = -h w' / 2. One solve, v = H^-1 A' t, gives
// the effect of the modes' movement, and then
//
//   dF / d eta = r = s + t - w A v,      dF / d a = r u + s v - w H^-1 a.
//
// Quadrature replaces the first term of each by its conditional mean, scales h by the derivative by
// the group's log standard deviation, and adds the derivative by the modes to A' t.
#pragma once

#include <optional>

#include "mixed/quadrature.hpp"

namespace logitcore {

struct MarginalEvaluation {
  Vector point;
  double value = -HUGE_VAL;  // If it is not finite, there is no gradient.
  Vector gradient;
  Vector modes;
};

// It holds working memory, and belongs to one thread.
class MarginalLikelihood {
 public:
  // A rule of several nodes requires one scalar random term.
  MarginalLikelihood(const MixedModel& model, const QuadratureRule& rule);

  MarginalEvaluation evaluate(Vector point, const Vector& initial_modes, ExecutionContext& context);

 private:
  // Sets `row_terms_`, and returns A' t.
  Vector sum_determinant_slopes(const Vector& inverse, ExecutionContext& context);
  Vector compute_gradient(const Vector& inverse, const Vector& response,
                          const std::optional<QuadratureSums>& sums, ExecutionContext& context);

  const MixedModel& model_;
  const QuadratureRule& rule_;
  ConditionalModes modes_;
  Matrix row_terms_;  // The columns s, w and t.
  Buffer<double> products_;
};

// Minus the Hessian at `point` between the columns of `basis`, from forward differences of the
// gradient. Each column should be about one standard error long.
Matrix compute_marginal_information(const MixedModel& model, const QuadratureRule& rule,
                                    const Vector& point, const Vector& modes, const Matrix& basis,
                                    ExecutionContext& context);

}  // namespace logitcore
