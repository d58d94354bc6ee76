#pragma once

#include <vector>

#include "density/glm_likelihood.hpp"
#include "priors/quadratic_penalty.hpp"

namespace logitcore {

// An approximation to a penalised information, in memory linear in the parameter count. It is exact
// in the rows and columns of a few pivots, which are the intercepts and other dense columns, and
// keeps only the diagonal of their Schur complement. That centres sparse columns implicitly, and so
// removes the largest eigenvalue of typical text data.
class Preconditioner {
 public:
  Preconditioner(const GlmLikelihood& likelihood, const QuadraticPenalty& penalty, VectorView theta,
                 ExecutionContext& context);

  const std::vector<Index>& pivots() const { return pivots_; }
  Vector solve(const Vector& right_side) const;

 private:
  std::vector<Index> pivots_;
  Matrix pivot_factor_;      // R, with R R' the inverse of the pivots' block.
  Matrix loadings_;          // The pivots' columns times R.
  Vector inverse_diagonal_;  // Of the Schur complement; 0 at the pivots.
};

}  // namespace logitcore
