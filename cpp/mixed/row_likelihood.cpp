#include "mixed/row_likelihood.hpp"

#include <array>
#include <numeric>
#include <utility>
#include <vector>

namespace logitcore {
namespace {

class BinomialRowLikelihood final : public RowLikelihood {
 public:
  BinomialRowLikelihood(const kernels::Link& link, Buffer<double> successes,
                        Buffer<double> failures)
      : link_(link), successes_(std::move(successes)), failures_(std::move(failures)) {
    for (Index i = 0; i < std::ssize(successes_); ++i) {
      const double count = successes_[i] + failures_[i];
      is_binary_ = is_binary_ && successes_[i] * failures_[i] == 0 && (count == 0 || count == 1);
    }
  }

  double differentiate(PredictorBlock block, double* score, double* weight) const override {
    return link_.differentiate(get_counts(block.rows), block.eta, kernels::Information::observed,
                               score, weight);
  }
  void compute_terms(PredictorBlock block, kernels::RowTerms out) const override {
    link_.compute_binomial_terms(get_counts(block.rows), block.eta, out);
  }

 private:
  kernels::BinomialCounts<double> get_counts(RowRange rows) const {
    return {.successes = successes_.data() + rows.first,
            .failures = failures_.data() + rows.first,
            .row_count = rows.count,
            .is_binary = is_binary_};
  }

  const kernels::Link& link_;
  Buffer<double> successes_;
  Buffer<double> failures_;
  bool is_binary_ = true;
};

// The kernel sees three levels: below a threshold, between two, and above one.
class CumulativeRowLikelihood final : public RowLikelihood {
 public:
  CumulativeRowLikelihood(const kernels::Link& link, Index threshold_count,
                          std::span<const Index> lower, std::span<const Index> upper,
                          Buffer<double> weights)
      : link_(link),
        threshold_count_(threshold_count),
        levels_(weights.size()),
        weights_(std::move(weights)) {
    indices_.fill(std::vector<Index>(weights_.size()));
    for (Index i = 0; i < std::ssize(lower); ++i) {
      levels_[i] = static_cast<double>(lower[i] >= 0) * (upper[i] >= 0 ? 1 : 2);
      if (lower[i] < 0 && upper[i] < 0) weights_[i] = 0;
      indices_[0][i] = std::max<Index>(lower[i], 0);
      indices_[1][i] = std::max<Index>(upper[i], 0);
    }
  }

  Index threshold_count() const override { return threshold_count_; }

  double differentiate(PredictorBlock block, double* score, double* weight) const override {
    Column value, weight_slope;
    compute_terms(block, {.value = value.data(),
                          .score = score,
                          .weight = weight,
                          .weight_slope = weight_slope.data()});
    return std::reduce(value.begin(), value.begin() + block.rows.count);
  }

  void compute_terms(PredictorBlock block, kernels::RowTerms out) const override {
    Parts upper;
    compute_parts(block, out, upper.view());
    for (Index i = 0; i < block.rows.count; ++i) {
      out.score[i] += upper.score[i];
      if (out.weight == nullptr) continue;
      out.weight[i] += upper.weight[i];
      out.weight_slope[i] += upper.weight_slope[i];
    }
  }

  void add_threshold_gradient(PredictorBlock block, TermCoefficients coefficients,
                              double* gradient) const override {
    std::array<Parts, 2> sides;
    compute_parts(block, sides[0].view(), sides[1].view());
    for (Index side = 0; side < 2; ++side) {
      const Parts& parts = sides[side];
      for (Index i = 0; i < block.rows.count; ++i) {
        double by_logit = coefficients.value[i] * parts.score[i];
        if (coefficients.score != nullptr) {
          by_logit += coefficients.weight[i] * parts.weight_slope[i] -
                      coefficients.score[i] * parts.weight[i];
        }
        gradient[indices_[side][block.rows.first + i]] -= by_logit;
      }
    }
  }

 private:
  using Column = std::array<double, block_rows>;

  struct Parts {
    kernels::RowTerms view() {
      return {.value = nullptr,
              .score = score.data(),
              .weight = weight.data(),
              .weight_slope = weight_slope.data()};
    }

    Column score, weight, weight_slope;
  };

  void compute_parts(PredictorBlock block, kernels::RowTerms lower, kernels::RowTerms upper) const {
    const auto [first, count] = block.rows;
    std::array<Column, 3> logits;
    for (Index i = 0; i < count; ++i) {
      logits[0][i] = -block.thresholds[indices_[0][first + i]];
      logits[1][i] = -block.thresholds[indices_[1][first + i]];
      logits[2][i] = block.eta[i];
    }
    link_.compute_interval_terms({.shared = logits[2].data(),
                                  .lower = logits[0].data(),
                                  .upper = logits[1].data(),
                                  .row_count = count,
                                  .logit_count = 2},
                                 {.observed = &levels_[first], .weights = &weights_[first]}, lower,
                                 upper);
  }

  const kernels::Link& link_;
  Index threshold_count_;
  Buffer<double> levels_;
  Buffer<double> weights_;
  std::array<std::vector<Index>, 2> indices_;  // Of each row's lower and upper threshold.
};

}  // namespace

std::unique_ptr<RowLikelihood> make_binomial_rows(const kernels::Link& link,
                                                  Buffer<double> successes,
                                                  Buffer<double> failures) {
  return std::make_unique<BinomialRowLikelihood>(link, std::move(successes), std::move(failures));
}

std::unique_ptr<RowLikelihood> make_cumulative_rows(const kernels::Link& link,
                                                    Index threshold_count,
                                                    std::span<const Index> lower,
                                                    std::span<const Index> upper,
                                                    Buffer<double> weights) {
  return std::make_unique<CumulativeRowLikelihood>(link, threshold_count, lower, upper,
                                                   std::move(weights));
}

}  // namespace logitcore
