#pragma once

#include <numbers>

#include "priors/normal_density.hpp"

namespace logitcore {

// Student's t, whose precision is Gamma(shape = df / 2, rate = df / 2).
class StudentTDensity final : public ScalarDensity {
 public:
  explicit StudentTDensity(double df) : df_(df), log_normalizer_(compute_log_normalizer(df)) {}

  double log_kernel(double z) const override { return -(df_ + 1) / 2 * std::log1p(z * z / df_); }
  double log_normalizer() const override { return log_normalizer_; }
  double differentiate(double z) const override { return -approximate_precision(z) * z; }

  double log_mixing_kernel(double precision) const override {
    return (df_ / 2 - 1) * std::log(precision) - df_ / 2 * precision;
  }
  double draw_precision(Random& random) const override {
    return 2 * random.draw_gamma(df_ / 2) / df_;
  }
  double draw_conditional_precision(double z, Random& random) const override {
    return 2 * random.draw_gamma((df_ + 1) / 2) / (df_ + z * z);
  }

  double approximate_precision(double z) const override { return (df_ + 1) / (df_ + z * z); }
  double max_convexity() const override { return (df_ + 1) / (8 * df_); }
  double log_precision_sd() const override { return std::sqrt(2 / (df_ + 1)); }

 private:
  // Only the constructor calls this, since std::lgamma is not thread-safe.
  static double compute_log_normalizer(double df) {
    // Above this df the difference of log gammas cancels, and the normal constant is more accurate.
    constexpr double max_df = 1e8;
    if (df > max_df) return NormalDensity().log_normalizer();
    return std::lgamma((df + 1) / 2) - std::lgamma(df / 2) - std::log(df * std::numbers::pi) / 2;
  }

  double df_;
  double log_normalizer_;
};

}  // namespace logitcore
