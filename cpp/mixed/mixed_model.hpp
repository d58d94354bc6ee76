#pragma once

#include <memory>

#include "design/design_matrix.hpp"
#include "mixed/random_design.hpp"
#include "mixed/row_likelihood.hpp"

namespace logitcore {

// A generalised linear mixed model, with the predictor eta = X beta + offset + A u. Its parameters
// are beta, then any thresholds, then the `factors` of `RandomDesign`. The likelihood is even in
// each column of a factor, so a variance of 0 is an interior point and needs no bound.
struct MixedModel {
  DesignMatrix fixed;
  Buffer<double> offset;  // Padded, or empty.
  std::unique_ptr<RowLikelihood> outcomes;
  RandomDesign random;

  Index first_threshold() const { return fixed.column_count(); }
  Index first_factor_entry() const { return first_threshold() + outcomes->threshold_count(); }
  Index parameter_count() const { return first_factor_entry() + random.factor_entry_count(); }
};

}  // namespace logitcore
