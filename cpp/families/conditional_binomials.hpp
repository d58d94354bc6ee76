// Independent logistic binomial counts, conditional on their total. See docs/matched.md.
//
// The distribution does not depend on an intercept, so that is chosen to make the observed total
// the expected one. Its probability is then at least about 1 / (3 sd), and follows from the
// characteristic function by an inverse discrete Fourier transform. At most `max_node_count` terms
// of that exceed the rounding error, so the cost is linear in the rows for any number of cases.
#pragma once

#include <array>
#include <complex>
#include <optional>

#include "base/aligned.hpp"
#include "kernels/kernels.hpp"

namespace logitcore {

const kernels::Link& get_logit_link();

// It holds scratch space: use one per thread.
class ConditionalBinomials {
 public:
  static constexpr Index max_node_count = 32;

  // `counts` are whole numbers without padding, and include a success and a failure. The result is
  // empty if `eta` is not finite, or too large to resolve a change of 1.
  std::optional<double> fit_intercept(kernels::BinomialCounts<double> counts, const double* eta);
  // The log probability without the binomial coefficients. The methods below refer to this call.
  double evaluate(kernels::BinomialCounts<double> counts, const double* eta);

  // A row's unconditional variance.
  double get_variance(Index row) const {
    return (successes_[row] + failures_[row]) * rates_[row] * (1 - rates_[row]);
  }
  // The successes have the covariance diag(weights) + F F' - G G'. These are the columns of F, and
  // then those of G.
  Index factor_count() const { return 2 * node_count_; }
  // For `count` rows from `first`: their successes minus the means and, unless `weights` is null,
  // their part of the covariance. `factors` is always overwritten.
  void differentiate(Index first, Index count, double* scores, double* weights,
                     kernels::Vectors<double> factors) const;

 private:
  using NodeValues = std::array<double, max_node_count>;

  // Sets the rates, and returns Newton's step, or nothing if `intercept` suffices.
  std::optional<double> try_intercept(const double* eta, double intercept);
  // Returns the length of the transform.
  double choose_nodes();
  void multiply_row_factors(NodeValues& real, NodeValues& imaginary) const;

  Index row_count_ = 0;
  double success_count_ = 0;
  double failure_count_ = 0;
  double variance_ = 0;  // Of the unconditional total.
  double excess_ = 0;    // Its mean minus the observed total.
  // By padded row. A rate is the probability of the less probable outcome, which keeps its relative
  // accuracy. Its sign is 1 if that outcome is a success, and otherwise -1.
  Buffer<double> successes_, failures_, logits_, rates_, signs_;

  // By node, at the angle t: 1 - cos(t), sin(t), and the term's share of the probability.
  Index node_count_ = 0;
  NodeValues versines_{}, sines_{};
  std::array<std::complex<double>, max_node_count> shares_{};
};

}  // namespace logitcore
