// Each row's log likelihood and its first three derivatives, for marginal likelihoods.
#pragma once

#include "kernels/simd/binomial.hpp"
#include "kernels/simd/polytomous.hpp"

namespace logitcore::kernels::LOGITCORE_SIMD_PATH {

template <class L>
void compute_binomial_terms(BinomialCounts<double> counts, const double* eta, RowTerms out) {
  for (Index row = 0; row < counts.row_count; row += lanes<double>) {
    const BinomialRows<L> batch(counts, eta, row);
    const L& link = batch.link;
    batch.score().store_unaligned(out.score + row);
    if (out.value != nullptr) {
      (counts.is_binary ? batch.linear() + factor_sign<L> * log(batch.binary_factor())
                        : batch.log_likelihood())
          .store_unaligned(out.value + row);
    }
    if (out.weight == nullptr) continue;
    batch.observed_weight().store_unaligned(out.weight + row);
    const auto differentiate_curvature = [&](Batch<double> score, Batch<double> curvature) {
      return curvature * (link.log_density_slope() - 2 * score) +
             score * link.log_density_curvature();
    };
    batch
        .weight_outcomes(differentiate_curvature(link.success_hazard(), link.success_curvature()),
                         differentiate_curvature(-link.failure_hazard(), link.failure_curvature()))
        .store_unaligned(out.weight_slope + row);
  }
}

template <template <class> class L>
void compute_interval_terms(LogitPairs<double> logits, PolytomousOutcomes<double> levels,
                            RowTerms lower, RowTerms upper) {
  using B = Batch<double>;
  for (Index row = 0; row < logits.row_count; row += lanes<double>) {
    const B level = load(levels.observed + row), frequency = load(levels.weights + row);
    const auto interval = IntervalLoops<L>::load_interval(logits, level, row);
    const auto has_lower = level != 0, has_upper = level != static_cast<double>(logits.logit_count);
    const B lower_score = select(has_lower, interval.lower_score(), B(0));
    const B upper_score = select(has_upper, -interval.upper_score(), B(0));
    (frequency * lower_score).store_unaligned(lower.score + row);
    (frequency * upper_score).store_unaligned(upper.score + row);
    if (lower.value != nullptr)
      (frequency * interval.log_probability()).store_unaligned(lower.value + row);
    if (lower.weight == nullptr) continue;

    // The rates at which the logarithms of the two scores fall as the shared predictor rises.
    const B score = lower_score + upper_score;
    const B lower_rate = select(has_lower, score + interval.lower().log_density_slope(), B(0));
    const B upper_rate = select(has_upper, score + interval.upper().log_density_slope(), B(0));
    const B weight = lower_score * lower_rate + upper_score * upper_rate;
    const auto store = [&](const L<double>& link, B part, B rate, RowTerms out) {
      const B factor = link.log_density_curvature() - weight - rate * rate;
      (frequency * part * rate).store_unaligned(out.weight + row);
      select(part == 0, part, frequency * part * factor).store_unaligned(out.weight_slope + row);
    };
    store(interval.lower(), lower_score, lower_rate, lower);
    store(interval.upper(), upper_score, upper_rate, upper);
  }
}

}  // namespace logitcore::kernels::LOGITCORE_SIMD_PATH
