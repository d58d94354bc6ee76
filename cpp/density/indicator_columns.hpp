#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "density/incremental_likelihood.hpp"

namespace logitcore {

// Steps in the coefficients of a binary logit model's indicators, which are the sparse columns
// whose entries are all equal. If such a step adds d to the predictors of some rows, whose
// probabilities are p, the log likelihood changes by
//   d (their event count) - sum of log(1 + p (exp(d) - 1)).
// So a row costs one exponential, and its outcome is not read.
class IndicatorColumns {
 public:
  // For any other model, no step is supported.
  explicit IndicatorColumns(const GlmLikelihood& likelihood);

  bool supports(std::span<const Step> steps) const;
  // `eta` holds the predictors of all rows.
  double compute_change(Step step, const double* eta, const ExecutionContext& context) const;
  void apply(Step step, double* eta) const;

 private:
  struct Column {
    std::span<const std::int32_t> rows;  // Empty if the column is not an indicator.
    double value = 0;
    double event_count = 0;
  };

  const kernels::Link* logit_ = nullptr;
  std::vector<DesignMatrix> parts_;  // They own the row indices.
  std::vector<Column> columns_;
};

}  // namespace logitcore
