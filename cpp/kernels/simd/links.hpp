// The links. Each is a class template in the list `Links` below, and is defined nowhere else.
//
// With p the probability of success at the linear predictor eta, a link has the static members
//   name, description                    the value of `link=`, and the adjective in report titles
//   is_log_concave                       whether log p and log(1 - p) are concave; it must be true
//   forward(p)                           eta, as a scalar
// a constructor from a register of eta, and these methods, all finite at any finite eta:
//   success(), failure()                 log p and log(1 - p), as `LogForm`
//   probability(), complement()          p and 1 - p, each accurate in its own tail
//   density()                            p'
//   log_density_slope()                  p'' / p'
//   log_density_curvature()              minus the derivative of that
//   success_hazard(), failure_hazard()   p' / p and p' / (1 - p)
//   success_curvature(), failure_...()   -(log p)'' and -(log(1 - p))''
// It may override the constants of `LinkDefaults`. Two optional methods give the independence
// sampler a Taylor series, and so a faster likelihood:
//   slope_coefficient(k, s, f)           the k-th Taylor coefficient of p'' / p', given those of a
//                                        success's score and a failure's
//   remainder_bound(successes, failures) the row's b: see `series_radius`
// One optional static method enables subsampling:
//   bound_third_derivative(successes, failures, low, high)
//                                        a bound on the magnitude of the row's third derivative,
//                                        for any eta from low to high
// All methods are inlined, so unused ones cost nothing.
#pragma once

#include "kernels/kernels.hpp"
#include "kernels/simd/math.hpp"

namespace logitcore::kernels::LOGITCORE_SIMD_PATH {

// The logarithm of a probability, as linear + log(factor); the canonical link subtracts
// log(factor). `linear` is at most 0 and monotonic in eta. A product of 16 factors must not
// underflow.
template <class T>
struct LogForm {
  Batch<T> linear;
  Batch<T> factor;
};

struct LinkDefaults {
  // Whether eta is the log odds, which Pólya-Gamma sampling and the fused Metropolis kernel need.
  static constexpr bool is_canonical = false;
  // An initial point replaces the offsets by log(mean(exp(t offset))) / t, or for t = 0 by their
  // mean. If the log likelihood falls like -exp(t eta) in one tail, use that t: Newton's method
  // leaves such a tail slowly.
  static constexpr double offset_tilt = 0;
  static constexpr SeriesLimits series_limits = {.max_truncation = HUGE_VAL,
                                                 .max_eta_error = HUGE_VAL};
};

// tests/kernels/test_bounds.py verifies the constants of both bounds by interval arithmetic.

template <class T>
class Logit : public LinkDefaults {
 public:
  using B = Batch<T>;
  static constexpr const char* name = "logit";
  static constexpr const char* description = "logistic";
  static constexpr bool is_log_concave = true;
  static constexpr bool is_canonical = true;

  static double forward(double p) { return std::log(p) - std::log1p(-p); }

  XSIMD_INLINE explicit Logit(B eta) : eta_(eta), odds_(exp_negative(abs(eta))) {}

  XSIMD_INLINE LogForm<T> success() const { return {min(eta_, B(0)), 1 + odds_}; }
  XSIMD_INLINE LogForm<T> failure() const { return {min(-eta_, B(0)), 1 + odds_}; }
  XSIMD_INLINE B probability() const {
    return select(eta_ < 0, odds_ * max_probability(), max_probability());
  }
  XSIMD_INLINE B complement() const { return success_hazard(); }
  XSIMD_INLINE B density() const { return odds_ * max_probability() * max_probability(); }
  XSIMD_INLINE B log_density_slope() const { return success_hazard() - failure_hazard(); }
  XSIMD_INLINE B log_density_curvature() const { return 2 * density(); }
  XSIMD_INLINE B success_hazard() const {
    return select(eta_ < 0, max_probability(), odds_ * max_probability());
  }
  XSIMD_INLINE B failure_hazard() const { return probability(); }
  XSIMD_INLINE B success_curvature() const { return density(); }
  XSIMD_INLINE B failure_curvature() const { return density(); }

  XSIMD_INLINE B slope_coefficient(int /*k*/, B s, B f) const { return s + f; }
  XSIMD_INLINE B remainder_bound(B successes, B failures) const {
    return 2.7e-5 * (successes + failures);
  }
  // The derivative is p' (2 p - 1), whose largest magnitude is 1 / (6 sqrt(3)).
  XSIMD_INLINE static B bound_third_derivative(B successes, B failures, B low, B high) {
    const B max_density = Logit(max(max(low, -high), B(0))).density();
    return (successes + failures) * min(max_density, B(0.0963));
  }

 private:
  XSIMD_INLINE B max_probability() const { return 1 / (1 + odds_); }

  B eta_;
  B odds_;  // of the less likely outcome
};

template <class T>
class Probit : public LinkDefaults {
 public:
  using B = Batch<T>;
  static constexpr const char* name = "probit";
  static constexpr const char* description = "probit";
  static constexpr bool is_log_concave = true;

  // Newton's method on the log of the smaller tail, which is concave, from a point below the root.
  static double forward(double p) {
    const double smaller_tail = p < 0.5 ? p : 1 - p;
    double eta = -std::sqrt(-2 * std::log(smaller_tail));
    for (int iteration = 0; iteration < 8; ++iteration) {
      const double cdf = std::erfc(-eta / std::numbers::sqrt2) / 2;
      eta -= std::log(cdf / smaller_tail) * cdf / (density_at_zero * std::exp(-eta * eta / 2));
    }
    return p < 0.5 ? eta : -eta;
  }

  XSIMD_INLINE explicit Probit(B eta)
      : eta_(eta),
        exponent_(min(eta * eta, B(max_square)) * T{0.5}),
        gaussian_(exp_negative(exponent_)),
        scaled_tail_(scaled_normal_tail(min(abs(eta), B(max_square)))) {}

  XSIMD_INLINE LogForm<T> success() const { return make_log_form(eta_ < 0); }
  XSIMD_INLINE LogForm<T> failure() const { return make_log_form(eta_ >= 0); }
  XSIMD_INLINE B probability() const { return select(eta_ < 0, tail(), 1 - tail()); }
  XSIMD_INLINE B complement() const { return select(eta_ > 0, tail(), 1 - tail()); }
  XSIMD_INLINE B density() const { return density_at_zero * gaussian_; }
  XSIMD_INLINE B log_density_slope() const { return -eta_; }
  XSIMD_INLINE B log_density_curvature() const { return B(1); }
  XSIMD_INLINE B success_hazard() const { return select(eta_ < 0, tail_hazard(), body_hazard()); }
  XSIMD_INLINE B failure_hazard() const { return select(eta_ < 0, body_hazard(), tail_hazard()); }
  XSIMD_INLINE B success_curvature() const { return curvature(success_hazard(), eta_); }
  XSIMD_INLINE B failure_curvature() const { return curvature(failure_hazard(), -eta_); }

  XSIMD_INLINE B slope_coefficient(int k, B /*s*/, B /*f*/) const {
    return k == 0 ? -eta_ : B(k == 1 ? -1 : 0);
  }
  XSIMD_INLINE B remainder_bound(B successes, B failures) const {
    return 6.2e-5 * (successes + failures);
  }
  XSIMD_INLINE static B bound_third_derivative(B successes, B failures, B low, B high) {
    const auto bound = [](B z) { return min(1.5 * exp_negative(max(z, B(0))), B(0.3)); };
    return successes * bound(low) + failures * bound(-high);
  }

 private:
  static constexpr T density_at_zero = std::numbers::inv_sqrtpi_v<T> / std::numbers::sqrt2_v<T>;
  // Keeps eta^2 finite, so that its product with a zero weight is zero.
  static constexpr T max_square = std::numeric_limits<T>::max() / 16;

  XSIMD_INLINE B tail() const { return gaussian_ * scaled_tail_; }
  XSIMD_INLINE B tail_hazard() const { return density_at_zero / scaled_tail_; }
  XSIMD_INLINE B body_hazard() const { return density() / (1 - tail()); }
  XSIMD_INLINE LogForm<T> make_log_form(xsimd::batch_bool<T> in_tail) const {
    return {select(in_tail, -exponent_, B(0)), select(in_tail, scaled_tail_, 1 - tail())};
  }
  // The true value lies in (0, 1), but for large |z| cancellation could leave that range.
  XSIMD_INLINE static B curvature(B hazard, B z) { return clip(hazard * (hazard + z), B(0), B(1)); }

  B eta_;
  B exponent_;
  B gaussian_;
  B scaled_tail_;
};

template <class T>
class Cloglog : public LinkDefaults {
 public:
  using B = Batch<T>;
  static constexpr const char* name = "cloglog";
  static constexpr const char* description = "complementary log-log";
  static constexpr bool is_log_concave = true;
  static constexpr double offset_tilt = 1;
  static constexpr SeriesLimits series_limits = {.max_truncation = 1, .max_eta_error = 0.1};

  static double forward(double p) { return std::log(-std::log1p(-p)); }

  XSIMD_INLINE explicit Cloglog(B eta)
      : eta_(eta),
        rate_(select(eta < -exp_limit<T>, B(0), exp_in_range(min(eta, B(exp_limit<T> / 2))))),
        clamped_rate_(max(rate_, exp_in_range(B(min_eta)))),
        survival_(exp_negative(clamped_rate_)),
        event_probability_(select(clamped_rate_ < std::numbers::ln2_v<T> / 2,
                                  clamped_rate_ * exp_remainder(-clamped_rate_), 1 - survival_)) {}

  XSIMD_INLINE LogForm<T> success() const {
    return {min(eta_ - min_eta, B(0)), event_probability_};
  }
  XSIMD_INLINE LogForm<T> failure() const { return {-rate_, B(1)}; }
  XSIMD_INLINE B probability() const { return select(eta_ < min_eta, rate_, event_probability_); }
  XSIMD_INLINE B complement() const { return survival_; }
  XSIMD_INLINE B density() const { return rate_ * survival_; }
  XSIMD_INLINE B log_density_slope() const { return 1 - rate_; }
  XSIMD_INLINE B log_density_curvature() const { return rate_; }
  XSIMD_INLINE B success_hazard() const { return clamped_rate_ * survival_ / event_probability_; }
  XSIMD_INLINE B failure_hazard() const { return rate_; }
  XSIMD_INLINE B success_curvature() const {
    return success_hazard() * max(success_hazard() - log_density_slope(), B(0));
  }
  XSIMD_INLINE B failure_curvature() const { return rate_; }

  XSIMD_INLINE B slope_coefficient(int k, B /*s*/, B f) const { return k == 0 ? f + 1 : f; }
  // A failure's bound holds only up to d = 3.1. With b at least max_truncation / 3^8, a row with
  // d > 3 exceeds the limit.
  XSIMD_INLINE B remainder_bound(B successes, B failures) const {
    return max(5.3e-3 * successes + 3.7e-3 * failures * rate_,
               B(series_limits.max_truncation / 6561));
  }
  // Every derivative of a failure's log likelihood is -exp(eta).
  XSIMD_INLINE static B bound_third_derivative(B successes, B failures, B /*low*/, B high) {
    return 0.43 * successes + failures * Cloglog(high).rate_;
  }

 private:
  // Below this, p equals exp(eta) to machine precision.
  static constexpr T min_eta = -40;

  B eta_;
  B rate_;               // exp(eta)
  B clamped_rate_;       // exp(max(eta, min_eta))
  B survival_;           // exp(-clamped_rate)
  B event_probability_;  // 1 - survival, without cancellation
};

template <template <class> class... L>
struct LinkList {};

using Links = LinkList<Logit, Probit, Cloglog>;

}  // namespace logitcore::kernels::LOGITCORE_SIMD_PATH
