#pragma once

#include <optional>

#include "density/glm_likelihood.hpp"

namespace logitcore {

// The value and the gradient of a parallel cumulative likelihood from only the two logits around
// each row's level, at a cost that does not depend on the number of levels.
//
// The caller forms the products with the design of the first predictor, which all logits share.
// `shared` has that predictor on `block` for each point in turn.
class CumulativePass {
 public:
  // Empty unless the family is such a model, and each threshold is a parameter of one dense column.
  static std::optional<CumulativePass> make_if_supported(const GlmLikelihood& likelihood);

  // Adds the block's log likelihood at each point to `values`.
  void add_values(RowRange block, Vectors<const double> thetas, double* shared,
                  double* values) const;
  // Adds the derivatives by the thresholds, and overwrites `shared` with its scores.
  template <class T>
  void add_gradients(RowRange block, Vectors<const T> thetas, T* shared,
                     Vectors<T> gradients) const;

 private:
  template <class T>
  class Block;

  CumulativePass(const GlmLikelihood& likelihood, CumulativeOutcomes outcomes);

  CumulativeOutcomes outcomes_;
  Index logit_count_;
  Index first_threshold_;  // Its index among the parameters.
  const double* threshold_column_;
};

}  // namespace logitcore
