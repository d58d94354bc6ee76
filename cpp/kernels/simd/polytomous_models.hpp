// The distributions of a polytomous outcome. For one register of rows, a model gives:
//   log_probability(level), probability(level)
//   scores(level, store), which calls store(k, the log probability's derivative by logit k)
//   weights(level, information, store), which calls store(k, l, minus its second derivative)
// The last covers only l <= k.
#pragma once

#include "kernels/polytomous.hpp"
#include "kernels/simd/links.hpp"
#include "kernels/simd/math.hpp"

namespace logitcore::kernels::LOGITCORE_SIMD_PATH {

// A finite substitute for an infinite logit, whose product with zero is zero.
template <class T>
constexpr T saturated_eta = 1e15;

// The link of P(level <= k) is minus logit k.
template <class T>
XSIMD_INLINE Batch<T> convert_to_threshold(Batch<T> logit) {
  return clip(-logit, Batch<T>(-saturated_eta<T>), Batch<T>(saturated_eta<T>));
}

template <class T>
struct LogitRows {
  XSIMD_INLINE Batch<T> operator[](Index k) const {
    const T* first = logits.predictors + row;
    if (!logits.parallel) return load(first + k * logits.row_count);
    return load(first) + load(first + (k + 1) * logits.row_count);
  }
  XSIMD_INLINE Batch<T> apply_infinite_sign(Index k, Batch<T> value) const {
    if (logits.infinite_logit_signs == nullptr) return value;
    const Batch<T> sign = load(logits.infinite_logit_signs + k * logits.sign_stride + row);
    return select(sign == 0, value, sign * saturated_eta<T>);
  }

  Logits<T> logits;
  Index row;
};

// Logit k compares level k + 1 with level 0 or, if `adjacent`, with level k.
template <class T, bool adjacent>
class Softmax {
 public:
  using B = Batch<T>;

  XSIMD_INLINE explicit Softmax(LogitRows<T> batch) : count_(batch.logits.count) {
    B log_odds = T{0};
    max_log_odds_ = log_odds_[0] = batch.apply_infinite_sign(0, log_odds);
    for (Index k = 0; k < count_; ++k) {
      log_odds = adjacent ? log_odds + batch[k] : batch[k];
      log_odds_[k + 1] = batch.apply_infinite_sign(k + 1, log_odds);
      max_log_odds_ = max(max_log_odds_, log_odds_[k + 1]);
    }
    for (Index m = 0; m <= count_; ++m) {
      odds_below_[m] = total_;
      total_ += odds_[m] = exp_negative(max_log_odds_ - log_odds_[m]);
    }
    odds_above_[count_] = T{0};
    for (Index m = count_; m > 0; --m) odds_above_[m - 1] = odds_above_[m] + odds_[m];
    inverse_total_ = 1 / total_;
  }

  XSIMD_INLINE B log_probability(B level) const {
    B observed_term = log_odds_[0];
    for (Index m = 1; m <= count_; ++m)
      observed_term = select(level == static_cast<T>(m), log_odds_[m], observed_term);
    return observed_term - max_log_odds_ - log(total_);
  }
  XSIMD_INLINE B probability(Index level) const { return odds_[level] * inverse_total_; }

  template <class Store>
  XSIMD_INLINE void scores(B level, const Store& store) const {
    for (Index k = 0; k < count_; ++k) {
      const B upper = static_cast<T>(k + 1);
      store(k, select(adjacent ? level >= upper : level == upper, complement_probability(k),
                      -raised_probability(k)));
    }
  }

  template <class Store>
  XSIMD_INLINE void weights(B /*level*/, Information /*both agree*/, const Store& store) const {
    for (Index k = 0; k < count_; ++k) {
      for (Index l = 0; l <= k; ++l) {
        store(k, l,
              raised_probability(k) *
                  (adjacent || l == k ? complement_probability(l) : -raised_probability(l)));
      }
    }
  }

 private:
  // The probability of the levels that logit k raises, and that of the rest without a subtraction.
  XSIMD_INLINE B raised_probability(Index k) const {
    return inverse_total_ * (adjacent ? odds_above_[k] : odds_[k + 1]);
  }
  XSIMD_INLINE B complement_probability(Index k) const {
    return inverse_total_ *
           (adjacent ? odds_below_[k + 1] : odds_below_[k + 1] + odds_above_[k + 1]);
  }

  Index count_;
  B max_log_odds_;
  B total_ = T{0};
  B inverse_total_;
  B log_odds_[max_levels];
  B odds_[max_levels];
  B odds_below_[max_levels];  // The sums of the other levels' odds on either side.
  B odds_above_[max_levels];
};

// The probability F(u) - F(l) of one level between two thresholds, written F(u) (1 - F(l)) (1 - r)
// so that neither tail cancels. Here r is the odds at l over the odds at u.
template <class L, class T>
class Interval {
 public:
  using B = Batch<T>;

  XSIMD_INLINE Interval(B lower, B upper)
      : lower_(lower), upper_(upper), is_crossed_(lower > upper) {
    const B log_odds_difference = (upper_.success().linear - lower_.success().linear) +
                                  (lower_.failure().linear - upper_.failure().linear);
    ratio_ = exp_negative(max(log_odds_difference, B(0)));
    if constexpr (!L::is_canonical) {
      ratio_ *= lower_.success().factor * upper_.failure().factor / factors();
    }
    one_minus_ratio_ = select(lower < upper, max(1 - ratio_, B(0)), B(0));
  }

  XSIMD_INLINE const L& lower() const { return lower_; }
  XSIMD_INLINE const L& upper() const { return upper_; }

  // The log probability is linear() + log(scale()). A nonzero scale exceeds 1e-50.
  XSIMD_INLINE B linear() const { return upper_.success().linear + lower_.failure().linear; }
  XSIMD_INLINE B scale() const {
    return L::is_canonical ? one_minus_ratio_ / factors() : one_minus_ratio_ * factors();
  }
  XSIMD_INLINE B log_probability() const { return linear() + log(scale()); }
  XSIMD_INLINE B probability() const {
    return select(is_crossed_, B(std::numeric_limits<T>::quiet_NaN()),
                  exp_negative(-linear()) * scale());
  }

  // The derivative of the log probability by u, and minus its derivative by l.
  XSIMD_INLINE B upper_score() const {
    return upper_.success_hazard() + log_complement_slope(upper_);
  }
  XSIMD_INLINE B lower_score() const {
    return lower_.failure_hazard() + log_complement_slope(lower_);
  }

  XSIMD_INLINE B upper_curvature() const {
    return curvature(upper_, upper_.success_curvature(), upper_.failure_curvature());
  }
  XSIMD_INLINE B lower_curvature() const {
    return curvature(lower_, lower_.failure_curvature(), lower_.success_curvature());
  }
  XSIMD_INLINE B mixed_curvature() const {
    return -log_complement_slope(upper_) * odds_slope(lower_) / one_minus_ratio_;
  }

 private:
  XSIMD_INLINE B factors() const { return upper_.success().factor * lower_.failure().factor; }

  XSIMD_INLINE static B odds_slope(const L& threshold) {
    if constexpr (L::is_canonical) {
      return B(1);
    } else {
      return threshold.success_hazard() + threshold.failure_hazard();
    }
  }
  // The magnitude of the derivative of log(1 - r).
  XSIMD_INLINE B log_complement_slope(const L& threshold) const {
    return ratio_ / one_minus_ratio_ * odds_slope(threshold);
  }
  XSIMD_INLINE B curvature(const L& threshold, B observed_term, B opposite) const {
    return (observed_term - ratio_ * opposite +
            log_complement_slope(threshold) * odds_slope(threshold)) /
           one_minus_ratio_;
  }

  L lower_;
  L upper_;
  xsimd::batch_bool<T> is_crossed_;
  B ratio_;
  B one_minus_ratio_;
};

template <class T, class L>
class Cumulative {
 public:
  using B = Batch<T>;

  XSIMD_INLINE explicit Cumulative(LogitRows<T> batch) : count_(batch.logits.count) {
    thresholds_[0] = -saturated_eta<T>;
    for (Index k = 0; k < count_; ++k) {
      thresholds_[k + 1] = convert_to_threshold<T>(batch.apply_infinite_sign(k, batch[k]));
    }
    thresholds_[count_ + 1] = saturated_eta<T>;
  }

  XSIMD_INLINE B log_probability(B level) const { return get_interval(level).log_probability(); }
  XSIMD_INLINE B probability(Index level) const { return get_interval(level).probability(); }

  template <class Store>
  XSIMD_INLINE void scores(B level, const Store& store) const {
    const Interval<L, T> interval = get_interval(level);
    const B upper = -interval.upper_score();
    const B lower = interval.lower_score();
    for (Index k = 0; k < count_; ++k) store(k, select_by_threshold(k, level, upper, lower));
  }

  template <class Store>
  XSIMD_INLINE void weights(B level, Information information, const Store& store) const {
    for (Index k = 2; k < count_; ++k) {
      for (Index l = 0; l < k - 1; ++l) store(k, l, B(0));
    }
    if (information == Information::expected) return expected_weights(store);
    const Interval<L, T> interval = get_interval(level);
    const B upper = interval.upper_curvature();
    const B lower = interval.lower_curvature();
    const B mixed = interval.mixed_curvature();
    for (Index k = 0; k < count_; ++k) {
      store(k, k, select_by_threshold(k, level, upper, lower));
      if (k > 0) store(k, k - 1, select_by_threshold(k, level, mixed, B(0)));
    }
  }

 private:
  XSIMD_INLINE Interval<L, T> get_interval(Index level) const {
    return {thresholds_[level], thresholds_[level + 1]};
  }
  XSIMD_INLINE Interval<L, T> get_interval(B level) const {
    B lower = thresholds_[0];
    B upper = thresholds_[1];
    for (Index m = 1; m <= count_; ++m) {
      lower = select(level == static_cast<T>(m), thresholds_[m], lower);
      upper = select(level == static_cast<T>(m), thresholds_[m + 1], upper);
    }
    return {lower, upper};
  }

  XSIMD_INLINE static B select_by_threshold(Index k, B level, B if_upper, B if_lower) {
    return select(level == static_cast<T>(k), if_upper,
                  select(level == static_cast<T>(k + 1), if_lower, B(0)));
  }

  // The mean over the levels of the scores' products.
  template <class Store>
  void expected_weights(const Store& store) const {
    B lower_level_term = T{0};
    for (Index m = 0; m <= count_; ++m) {
      const Interval<L, T> interval = get_interval(m);
      const B p = interval.probability();
      const auto mean = [&](B a, B b) { return select(p == 0, p, p * a * b); };
      const B upper = interval.upper_score();
      const B lower = interval.lower_score();
      if (m > 0) store(m - 1, m - 1, lower_level_term + mean(lower, lower));
      if (m > 0 && m < count_) store(m, m - 1, -mean(upper, lower));
      lower_level_term = mean(upper, upper);
    }
  }

  Index count_;
  B thresholds_[max_levels + 1];
};

}  // namespace logitcore::kernels::LOGITCORE_SIMD_PATH
