// The binomial likelihood's loops over rows, for any link.
#pragma once

#include "kernels/kernels.hpp"
#include "kernels/simd/linear.hpp"
#include "kernels/simd/links.hpp"
#include "kernels/simd/math.hpp"

namespace logitcore::kernels::LOGITCORE_SIMD_PATH {

template <class L>
constexpr double factor_sign = L::is_canonical ? -1 : 1;

template <class L, class T = double>
struct BinomialRows {
  using B = Batch<T>;

  XSIMD_INLINE BinomialRows(BinomialCounts<T> counts, const T* eta, Index row)
      : link(load(eta + row)),
        successes(load(counts.successes + row)),
        failures(load(counts.failures + row)) {}

  XSIMD_INLINE B weight_outcomes(B on_success, B on_failure) const {
    return fma(successes, on_success, failures * on_failure);
  }
  XSIMD_INLINE B linear() const {
    return weight_outcomes(link.success().linear, link.failure().linear);
  }
  // The factor of the observed outcome in a binary row, and 1 in padding.
  XSIMD_INLINE B binary_factor() const {
    if constexpr (L::is_canonical) {
      return select(successes == failures, B(1), link.success().factor);
    } else {
      return select(successes > 0, link.success().factor,
                    select(failures > 0, link.failure().factor, B(1)));
    }
  }
  XSIMD_INLINE B log_likelihood() const {
    return linear() +
           factor_sign<L> * weight_outcomes(log(link.success().factor), log(link.failure().factor));
  }
  XSIMD_INLINE B score() const {
    return weight_outcomes(link.success_hazard(), -link.failure_hazard());
  }
  XSIMD_INLINE B observed_weight() const {
    return weight_outcomes(link.success_curvature(), link.failure_curvature());
  }
  XSIMD_INLINE B expected_weight() const {
    return (successes + failures) * link.success_hazard() * link.failure_hazard();
  }

  L link;
  B successes;
  B failures;
};

// Returns the log likelihood and calls visit(batch, row) for each batch of rows.
template <class L, class Visit>
XSIMD_INLINE double sum_log_likelihoods(BinomialCounts<double> counts, const double* eta,
                                        const Visit& visit) {
  Batch<double> sum = 0.0;
  if (!counts.is_binary) {
    for (Index row = 0; row < counts.row_count; row += lanes<double>) {
      const BinomialRows<L> batch(counts, eta, row);
      sum += batch.log_likelihood();
      visit(batch, row);
    }
    return reduce_add(sum);
  }

  constexpr Index run_length = LogSum<double>::run_length * lanes<double>;
  LogSum<double> log_sum;
  for (Index first = 0; first < counts.row_count; first += run_length) {
    Batch<double> product = 1.0;
    for (Index row = first; row < min_index(first + run_length, counts.row_count);
         row += lanes<double>) {
      const BinomialRows<L> batch(counts, eta, row);
      sum += batch.linear();
      product *= batch.binary_factor();
      visit(batch, row);
    }
    log_sum.add_log(product);
  }
  return reduce_add(sum) + factor_sign<L> * log_sum.total();
}

template <class L>
double log_likelihood(BinomialCounts<double> counts, const double* eta) {
  return sum_log_likelihoods<L>(counts, eta, [](const BinomialRows<L>&, Index) {});
}

template <class L>
double differentiate(BinomialCounts<double> counts, const double* eta, Information information,
                     double* score, double* weight) {
  return sum_log_likelihoods<L>(counts, eta, [=](const BinomialRows<L>& batch, Index row) {
    batch.score().store_unaligned(score + row);
    if (weight == nullptr) return;
    (information == Information::observed ? batch.observed_weight() : batch.expected_weight())
        .store_unaligned(weight + row);
  });
}

template <class L>
void score_float32(BinomialCounts<float> counts, const float* eta, float* score) {
  for (Index row = 0; row < counts.row_count; row += lanes<float>) {
    BinomialRows<L, float>(counts, eta, row).score().store_unaligned(score + row);
  }
}

template <class L>
void row_log_likelihoods(BinomialCounts<double> counts, const double* eta, double* out) {
  for (Index row = 0; row < counts.row_count; row += lanes<double>) {
    BinomialRows<L>(counts, eta, row).log_likelihood().store_unaligned(out + row);
  }
}

template <class L>
void bound_third_derivative(BinomialCounts<double> counts, const double* low, const double* high,
                            double* out) {
  for (Index row = 0; row < counts.row_count; row += lanes<double>) {
    L::bound_third_derivative(load(counts.successes + row), load(counts.failures + row),
                              load(low + row), load(high + row))
        .store_unaligned(out + row);
  }
}

// The weight is p'^2 / (p (1 - p)) per trial, and `slope` and `curvature` are of its logarithm.
template <class L>
void weight_slope(BinomialCounts<double> counts, const double* eta, double* out,
                  double* concavity) {
  for (Index row = 0; row < counts.row_count; row += lanes<double>) {
    const BinomialRows<L> batch(counts, eta, row);
    const L& link = batch.link;
    const auto slope = 2 * link.log_density_slope() - link.success_hazard() + link.failure_hazard();
    (batch.expected_weight() * slope).store_unaligned(out + row);
    if (concavity == nullptr) continue;
    const auto curvature =
        2 * link.log_density_curvature() - link.success_curvature() - link.failure_curvature();
    (batch.expected_weight() * curvature).store_unaligned(concavity + row);
  }
}

template <class L>
void probability(const double* eta, Index row_count, double* value, double* slope,
                 double* second_derivative) {
  for (Index row = 0; row < row_count; row += lanes<double>) {
    const Batch<double> x = load(eta + row);
    const L link(x);
    const auto store = [&](Batch<double> result, double* out) {
      select(isnan(x), x, result).store_unaligned(out + row);
    };
    if (value != nullptr) store(link.probability(), value);
    if (slope != nullptr) store(link.density(), slope);
    if (second_derivative != nullptr) {
      store(select(isinf(x), Batch<double>(0), link.density() * link.log_density_slope()),
            second_derivative);
    }
  }
}

template <class L>
void complement(const double* eta, Index row_count, double* out) {
  for (Index row = 0; row < row_count; row += lanes<double>) {
    const Batch<double> x = load(eta + row);
    select(isnan(x), x, L(x).complement()).store_unaligned(out + row);
  }
}

}  // namespace logitcore::kernels::LOGITCORE_SIMD_PATH
