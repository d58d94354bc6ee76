#pragma once

#include "base/aligned.hpp"
#include "families/family.hpp"

namespace logitcore {

// Successes out of trials. The log likelihood leaves out the binomial coefficients.
class Binomial final : public Family {
 public:
  // `trials` and `weights` may be null, meaning 1.
  Binomial(const Link& link, VectorView successes, const double* trials, const double* weights,
           Index padded_row_count)
      : link_(link), successes_(padded_row_count), failures_(padded_row_count) {
    for (Index i = 0; i < successes.size(); ++i) {
      const double weight = weights != nullptr ? weights[i] : 1;
      const double trial_count = trials != nullptr ? trials[i] : 1;
      successes_[i] = weight * successes[i];
      failures_[i] = weight * (trial_count - successes[i]);
      observation_count_ += weight * trial_count;
      is_binary_ = is_binary_ && weight * trial_count == 1 && successes_[i] * failures_[i] == 0;
    }
  }

  Binomial(const Binomial& source, RowSelection rows, Index padded_count)
      : link_(source.link_),
        successes_(gather_values(source.successes_.data(), rows, padded_count)),
        failures_(gather_values(source.failures_.data(), rows, padded_count)),
        observation_count_(Vector::Map(successes_.data(), padded_count).sum() +
                           Vector::Map(failures_.data(), padded_count).sum()),
        is_binary_(source.is_binary_) {}

  Index predictor_count() const override { return 1; }
  double observation_count() const override { return observation_count_; }
  double log_likelihood(RowRange rows, const double* eta) const override {
    return link_.log_likelihood(counts(rows), eta);
  }
  double differentiate(RowRange rows, const double* eta, Information information, double* score,
                       double* weight) const override {
    return link_.differentiate(counts(rows), eta, information, score, weight);
  }
  void row_log_likelihoods(RowRange rows, const double* eta, double* out) const override {
    link_.row_log_likelihoods(counts(rows), eta, out);
  }
  std::unique_ptr<Family> gather_rows(RowSelection rows, Index padded_count) const override {
    return std::make_unique<Binomial>(*this, rows, padded_count);
  }
  std::optional<ThirdDerivativeBound> make_third_derivative_bound() const override;
  std::function<void(RowRange, float*)> make_score_float32() const override {
    return
        [score = link_.score_float32, is_binary = is_binary_,
         successes = Buffer<float>(successes_.begin(), successes_.end()),
         failures = Buffer<float>(failures_.begin(), failures_.end())](RowRange rows, float* eta) {
          score({.successes = successes.data() + rows.first,
                 .failures = failures.data() + rows.first,
                 .row_count = rows.count,
                 .is_binary = is_binary},
                eta, eta);
        };
  }
  OutcomeConstraints list_constraints() const override;
  FamilyLimit compute_limit(const Mask& is_separated, MatrixView rates) const override;
  bool is_binomial() const override { return true; }
  double compute_null_intercept(VectorView offset) const override;
  void differentiate_weights(RowRange rows, const double* eta, double* slope,
                             double* concavity) const override {
    link_.weight_slope(counts(rows), eta, slope, concavity);
  }
  std::shared_ptr<const Family> exclude_row(Index row) const override {
    auto copy = std::make_shared<Binomial>(*this);
    copy->observation_count_ -= successes_[row] + failures_[row];
    copy->successes_[row] = copy->failures_[row] = 0;
    return copy;
  }
  std::optional<kernels::BinomialCounts<double>> logistic_counts() const override {
    if (!link_.is_canonical) return std::nullopt;
    return counts({.first = 0, .count = std::ssize(successes_)});
  }
  std::optional<RowExpansion> make_row_expansion() const override {
    if (link_.expand_rows == nullptr) return std::nullopt;
    const auto expand = [this](RowRange rows, const double* eta, float* series) {
      return link_.expand_rows(counts(rows), eta, series);
    };
    return RowExpansion{.expand = expand, .limits = link_.series_limits};
  }

 private:
  kernels::BinomialCounts<double> counts(RowRange rows) const {
    return {.successes = successes_.data() + rows.first,
            .failures = failures_.data() + rows.first,
            .row_count = rows.count,
            .is_binary = is_binary_};
  }

  const Link& link_;
  Buffer<double> successes_;
  Buffer<double> failures_;
  double observation_count_ = 0;
  bool is_binary_ = true;
};

}  // namespace logitcore
