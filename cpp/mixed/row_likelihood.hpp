// The rows' log likelihoods as functions of the one linear predictor that random effects enter.
#pragma once

#include <memory>
#include <span>

#include "design/row_range.hpp"
#include "kernels/kernels.hpp"

namespace logitcore {

// A block of rows with its predictor, and the thresholds that a cumulative model subtracts from it.
struct PredictorBlock {
  RowRange rows;
  const double* eta;
  const double* thresholds;
};

// Each row's coefficients in a sum of its log likelihood, score and weight. The last two may be
// null together.
struct TermCoefficients {
  const double* value;
  const double* score = nullptr;
  const double* weight = nullptr;
};

class RowLikelihood {
 public:
  virtual ~RowLikelihood() = default;

  virtual Index threshold_count() const { return 0; }
  // Returns the block's log likelihood, with each row's score and observed weight.
  virtual double differentiate(PredictorBlock block, double* score, double* weight) const = 0;
  virtual void compute_terms(PredictorBlock block, kernels::RowTerms out) const = 0;
  // Adds the gradient by the thresholds of the sum that `coefficients` defines.
  virtual void add_threshold_gradient(PredictorBlock /*block*/, TermCoefficients /*coefficients*/,
                                      double* /*gradient*/) const {}
};

// All vectors over rows are padded with zeros. The counts include the frequency weights.
std::unique_ptr<RowLikelihood> make_binomial_rows(const kernels::Link& link,
                                                  Buffer<double> successes,
                                                  Buffer<double> failures);

// Each row lies between the thresholds `lower` and `upper`, where -1 denotes an infinite one. A row
// with no finite threshold has no information.
std::unique_ptr<RowLikelihood> make_cumulative_rows(const kernels::Link& link,
                                                    Index threshold_count,
                                                    std::span<const Index> lower,
                                                    std::span<const Index> upper,
                                                    Buffer<double> weights);

}  // namespace logitcore
