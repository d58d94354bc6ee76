// The loops over rows for a polytomous outcome, under any of its models.
#pragma once

#include "kernels/polytomous.hpp"
#include "kernels/simd/linear.hpp"
#include "kernels/simd/polytomous_models.hpp"

namespace logitcore::kernels::LOGITCORE_SIMD_PATH {

// Propagates derivatives from the logits to the predictors. A shared predictor gets their sum.
template <class T, class Model, class Scale>
XSIMD_INLINE void store_scores(const Model& model, Logits<T> logits, Batch<T> level, T* out,
                               const Scale& scale) {
  Batch<T> shared = T{0};
  model.scores(level, [&](Index k, Batch<T> score) {
    score = scale(score);
    shared += score;
    score.store_unaligned(out + (k + Index{logits.parallel}) * logits.row_count);
  });
  if (logits.parallel) shared.store_unaligned(out);
}

template <class Model>
XSIMD_INLINE void store_weights(const Model& model, Logits<double> logits, Batch<double> level,
                                Batch<double> scale, Information information, double* out) {
  const auto pair = [&](Index k, Index l) {
    return out + (k * (k + 1) / 2 + l) * logits.row_count;
  };
  const Index first = logits.parallel ? 1 : 0;
  Batch<double> sums[max_levels];
  for (Index k = 0; k < logits.count; ++k) sums[k] = 0.0;
  model.weights(level, information, [&](Index k, Index l, Batch<double> weight) {
    weight *= scale;
    weight.store_unaligned(pair(first + k, first + l));
    sums[k] += weight;
    if (l < k) sums[l] += weight;
  });
  if (!logits.parallel) return;
  Batch<double> total = 0.0;
  for (Index k = 0; k < logits.count; ++k) {
    sums[k].store_unaligned(pair(k + 1, 0));
    total += sums[k];
  }
  total.store_unaligned(pair(0, 0));
}

template <template <class> class Model>
struct PolytomousLoops {
  using B = Batch<double>;

  static double log_likelihood(Logits<double> logits, PolytomousOutcomes<double> levels) {
    B sum = 0.0;
    for (Index row = 0; row < logits.row_count; row += lanes<double>) {
      const Model<double> model({logits, row});
      sum += load(levels.weights + row) * model.log_probability(load(levels.observed + row));
    }
    return reduce_add(sum);
  }

  static double differentiate(Logits<double> logits, PolytomousOutcomes<double> levels,
                              Information information, double* score, double* weight) {
    B sum = 0.0;
    for (Index row = 0; row < logits.row_count; row += lanes<double>) {
      const Model<double> model({logits, row});
      const B level = load(levels.observed + row);
      const B frequency_weight = load(levels.weights + row);
      sum += frequency_weight * model.log_probability(level);
      store_scores(model, logits, level, score + row,
                   [&](B value) { return frequency_weight * value; });
      if (weight != nullptr)
        store_weights(model, logits, level, frequency_weight, information, weight + row);
    }
    return reduce_add(sum);
  }

  static void score_float32(Logits<float> logits, PolytomousOutcomes<float> levels, float* score) {
    for (Index row = 0; row < logits.row_count; row += lanes<float>) {
      store_scores(Model<float>({logits, row}), logits, load(levels.observed + row), score + row,
                   [&](Batch<float> value) { return load(levels.weights + row) * value; });
    }
  }

  static void row_log_likelihoods(Logits<double> logits, PolytomousOutcomes<double> levels,
                                  double* out) {
    for (Index row = 0; row < logits.row_count; row += lanes<double>) {
      const B value = Model<double>({logits, row}).log_probability(load(levels.observed + row));
      (load(levels.weights + row) * value).store_unaligned(out + row);
    }
  }

  static void probabilities(Logits<double> logits, double* out) {
    for (Index row = 0; row < logits.row_count; row += lanes<double>) {
      const Model<double> model({logits, row});
      const B first = LogitRows<double>{.logits = logits, .row = row}[0];
      for (Index m = 0; m <= logits.count; ++m) {
        select(isnan(first), first, model.probability(m))
            .store_unaligned(out + m * logits.row_count + row);
      }
    }
  }

  static void probability_slopes(Logits<double> logits, Index level, double* out) {
    for (Index row = 0; row < logits.row_count; row += lanes<double>) {
      const Model<double> model({logits, row});
      const B p = model.probability(level);
      store_scores(model, logits, B(static_cast<double>(level)), out + row,
                   [&](B score) { return select(p == 0, p, p * score); });
    }
  }

  static constexpr PolytomousKernels table = {
      .log_likelihood = log_likelihood,
      .differentiate = differentiate,
      .score_float32 = score_float32,
      .row_log_likelihoods = row_log_likelihoods,
      .probabilities = probabilities,
      .probability_slopes = probability_slopes,
  };
};

template <class T>
using Multinomial = Softmax<T, false>;
template <class T>
using Adjacent = Softmax<T, true>;

template <template <class> class L>
struct CumulativeWith {
  template <class T>
  using Model = Cumulative<T, L<T>>;
  static constexpr PolytomousKernels table = PolytomousLoops<Model>::table;
};

template <template <class> class L>
struct IntervalLoops {
  template <class T>
  XSIMD_INLINE static Interval<L<T>, T> load_interval(LogitPairs<T> logits, Batch<T> level,
                                                      Index row) {
    using B = Batch<T>;
    const B shared = load(logits.shared + row);
    return {select(level == 0, B(-saturated_eta<T>),
                   convert_to_threshold<T>(shared + load(logits.lower + row))),
            select(level == static_cast<T>(logits.logit_count), B(saturated_eta<T>),
                   convert_to_threshold<T>(shared + load(logits.upper + row)))};
  }

  // The scales of unweighted rows are multiplied, so that a few registers share one logarithm.
  static double log_likelihood(LogitPairs<double> logits, PolytomousOutcomes<double> levels) {
    using B = Batch<double>;
    constexpr Index run_length = 6 * lanes<double>;
    B sum = 0.0;
    for (Index first = 0; first < logits.row_count; first += run_length) {
      B product = 1.0;
      for (Index row = first; row < min_index(first + run_length, logits.row_count);
           row += lanes<double>) {
        const B weight = load(levels.weights + row);
        const auto interval = load_interval(logits, load(levels.observed + row), row);
        if (all(weight == 1)) {
          sum += interval.linear();
          product *= interval.scale();
        } else {
          sum += weight * interval.log_probability();
        }
      }
      sum += log(product);
    }
    return reduce_add(sum);
  }

  template <class T>
  static void score(LogitPairs<T> logits, PolytomousOutcomes<T> levels) {
    using B = Batch<T>;
    for (Index row = 0; row < logits.row_count; row += lanes<T>) {
      const B level = load(levels.observed + row), weight = load(levels.weights + row);
      const auto interval = load_interval(logits, level, row);
      const B lower = select(level == 0, B(0), weight * interval.lower_score());
      const B upper = select(level == static_cast<T>(logits.logit_count), B(0),
                             -weight * interval.upper_score());
      lower.store_unaligned(logits.lower + row);
      upper.store_unaligned(logits.upper + row);
      (lower + upper).store_unaligned(logits.shared + row);
    }
  }

  static constexpr IntervalKernels table = {
      .log_likelihood = log_likelihood, .score = score<double>, .score_float32 = score<float>};
};

}  // namespace logitcore::kernels::LOGITCORE_SIMD_PATH
