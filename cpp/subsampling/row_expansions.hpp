#pragma once

#include <memory>

#include "density/glm_likelihood.hpp"

namespace logitcore {

// The second-order Taylor expansions of some rows' log likelihoods. Arrays over these rows are
// padded, and have the layout of `Family`.
class RowExpansions {
 public:
  // `eta` holds the predictors at the centre. The memory is reused.
  void reset(const Family& family, RowSelection rows, const double* eta);

  Index padded_count() const { return padded_count_; }
  const Family& family() const { return *family_; }
  const double* centre_eta() const { return terms_.data(); }

  // The row's `log_likelihood` minus its expansion, where predictor k has changed by
  // eta_changes[k * stride].
  double compute_remainder(Index row, double log_likelihood, const double* eta_changes,
                           Index stride) const {
    const double* score = &terms_[predictor_count_ * padded_count_ + row];
    const double* weight = score + predictor_count_ * padded_count_;
    double remainder = log_likelihood - values_[row];
    for (Index k = 0; k < predictor_count_; ++k, weight += padded_count_) {
      const double change = eta_changes[k * stride];
      double slope = score[k * padded_count_];
      for (Index l = 0; l < k; ++l, weight += padded_count_)
        slope -= *weight * eta_changes[l * stride];
      remainder -= change * (slope - *weight * change / 2);
    }
    return remainder;
  }

  // Writes the remainder of every row.
  void compute_remainders(const double* eta_changes, double* out);

 private:
  Index predictor_count_ = 0;
  Index padded_count_ = 0;
  std::unique_ptr<Family> family_;
  Buffer<double> terms_;  // The predictors, scores and weights.
  Buffer<double> values_;
  Scratch<double> eta_;
};

}  // namespace logitcore
