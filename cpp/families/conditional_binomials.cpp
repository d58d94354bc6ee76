#include "families/conditional_binomials.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "kernels/access.hpp"

namespace logitcore {
namespace {

// The terms that the transform omits or aliases are below exp(-negligible_exponent).
constexpr double negligible_exponent = 40;

}  // namespace

const kernels::Link& get_logit_link() {
  const kernels::Kernels& table = kernels::get_active_table();
  return *std::ranges::find(std::span(table.links, table.link_count), true,
                            &kernels::Link::is_canonical);
}

// Newton's method equates the logarithms of the failures' expected successes and the successes'
// expected failures. Those are nearly linear in the intercept, and stay accurate under separation.
std::optional<double> ConditionalBinomials::try_intercept(const double* eta, double intercept) {
  for (Index i = 0; i < row_count_; ++i) {
    logits_[i] = eta[i] + intercept;
    rates_[i] = -std::abs(logits_[i]);
    signs_[i] = -std::copysign(1.0, logits_[i]);
  }
  get_logit_link().probability(rates_.data(), std::ssize(rates_), rates_.data(), nullptr, nullptr);
  double gain = 0, loss = 0, gain_slope = 0, loss_slope = 0;
  for (Index i = 0; i < row_count_; ++i) {
    const double rate = rates_[i], shift = (1 - signs_[i]) / 2;
    gain += failures_[i] * (shift + signs_[i] * rate);
    loss += successes_[i] * (1 - shift - signs_[i] * rate);
    gain_slope += failures_[i] * rate * (1 - rate);
    loss_slope += successes_[i] * rate * (1 - rate);
  }
  variance_ = gain_slope + loss_slope;
  excess_ = gain - loss;
  if (std::abs(excess_) <= 0.25 * std::min(gain + loss, std::sqrt(std::max(1.0, variance_))))
    return std::nullopt;
  return std::log(loss / gain) / (gain_slope / gain + loss_slope / loss);
}

std::optional<double> ConditionalBinomials::fit_intercept(kernels::BinomialCounts<double> counts,
                                                          const double* eta) {
  constexpr int max_iterations = 200;
  constexpr int max_consecutive_newton_steps = 8;
  constexpr double max_initial_shift = 10;  // An outlier would dominate the mean.
  row_count_ = counts.row_count;
  for (Buffer<double>* buffer : {&successes_, &failures_, &logits_, &rates_, &signs_})
    buffer->assign(kernels::pad_count(row_count_), 0);
  success_count_ = failure_count_ = 0;
  double min_eta = HUGE_VAL, max_eta = -HUGE_VAL, eta_sum = 0;
  for (Index i = 0; i < row_count_; ++i) {
    success_count_ += successes_[i] = counts.successes[i];
    failure_count_ += failures_[i] = counts.failures[i];
    min_eta = std::min(min_eta, eta[i]);
    max_eta = std::max(max_eta, eta[i]);
    eta_sum += eta[i];
  }
  if (!std::isfinite(eta_sum)) return std::nullopt;

  const double log_odds = std::log(success_count_ / failure_count_);
  double low = log_odds - max_eta, high = log_odds - min_eta;
  double intercept = log_odds - std::clamp(eta_sum / static_cast<double>(row_count_),
                                           -max_initial_shift, max_initial_shift);
  intercept = std::clamp(intercept, low, high);
  for (int iteration = 0; iteration < max_iterations; ++iteration) {
    const std::optional<double> step = try_intercept(eta, intercept);
    if (!step) return intercept;
    (excess_ > 0 ? high : low) = intercept;
    intercept += *step;
    const bool is_bracketed = intercept > low && intercept < high;  // False for NaN.
    if (!is_bracketed || (iteration > max_consecutive_newton_steps && iteration % 2 == 0))
      intercept = (low + high) / 2;
  }
  return std::nullopt;
}

// A transform of length N adds the probabilities of the totals that are a multiple of N away. They
// are zero beyond the total's range, and otherwise bounded by Bernstein's inequality. The modulus
// of the characteristic function is at most exp(-variance (1 - cos(t))). An odd N avoids its zero
// at t = pi. The nodes beyond pi are conjugates, and are counted twice instead.
double ConditionalBinomials::choose_nodes() {
  constexpr double third = negligible_exponent / 3;
  const double max_deviation = std::min(
      std::max(success_count_, failure_count_),
      std::abs(excess_) + third + std::sqrt(third * third + 2 * negligible_exponent * variance_));
  const double half_length = std::ceil(max_deviation / 2), length = 2 * half_length + 1;
  double last_node = half_length;
  if (2 * variance_ > negligible_exponent) {
    const double half_angle = std::asin(std::sqrt(negligible_exponent / (2 * variance_)));
    last_node = std::min(last_node, half_angle * length / std::numbers::pi);
  }
  node_count_ = std::min(max_node_count, static_cast<Index>(last_node) + 1);

  const std::complex<double> half_step = std::polar(1.0, std::numbers::pi / length);
  std::complex<double> half = 1;
  for (Index k = 0; k < node_count_; ++k, half *= half_step) {
    versines_[k] = 2 * half.imag() * half.imag();
    sines_[k] = 2 * half.imag() * half.real();
  }
  return length;
}

// Multiplies by (1 - rate + rate exp(i sign t))^trials for each row.
void ConditionalBinomials::multiply_row_factors(NodeValues& real, NodeValues& imaginary) const {
  constexpr double max_repetitions = 32;
  const auto multiply = [&](Index k, double factor_real, double factor_imaginary) {
    const double product = real[k] * factor_real - imaginary[k] * factor_imaginary;
    imaginary[k] = real[k] * factor_imaginary + imaginary[k] * factor_real;
    real[k] = product;
  };
  for (Index i = 0; i < row_count_; ++i) {
    const double rate = rates_[i], signed_rate = signs_[i] * rate;
    const double trials = successes_[i] + failures_[i];
    if (trials <= max_repetitions) {
      for (auto count = static_cast<int>(trials); count > 0; --count) {
        for (Index k = 0; k < node_count_; ++k)
          multiply(k, 1 - rate * versines_[k], signed_rate * sines_[k]);
      }
      continue;
    }
    for (Index k = 0; k < node_count_; ++k) {
      const std::complex<double> power =
          std::polar(std::exp(trials / 2 * std::log1p(-2 * rate * (1 - rate) * versines_[k])),
                     trials * std::atan2(signed_rate * sines_[k], 1 - rate * versines_[k]));
      multiply(k, power.real(), power.imag());
    }
  }
}

double ConditionalBinomials::evaluate(kernels::BinomialCounts<double> counts, const double* eta) {
  node_count_ = 0;
  if (!fit_intercept(counts, eta)) return -HUGE_VAL;
  const double length = choose_nodes();
  NodeValues real{}, imaginary{};
  real.fill(1);
  multiply_row_factors(real, imaginary);

  double signed_total = success_count_;  // Of the less probable outcomes.
  for (Index i = 0; i < row_count_; ++i)
    signed_total -= (1 - signs_[i]) / 2 * (successes_[i] + failures_[i]);
  const std::complex<double> step =
      std::polar(1.0, -2 * std::numbers::pi * std::fmod(signed_total, length) / length);
  std::complex<double> phase = 1;
  double sum = 0;
  for (Index k = 0; k < node_count_; ++k, phase *= step) {
    shares_[k] = (k == 0 ? 1.0 : 2.0) * phase * std::complex(real[k], imaginary[k]);
    sum += shares_[k].real();
  }
  for (Index k = 0; k < node_count_; ++k) shares_[k] /= sum;
  const kernels::BinomialCounts<double> padded{.successes = successes_.data(),
                                               .failures = failures_.data(),
                                               .row_count = std::ssize(successes_),
                                               .is_binary = counts.is_binary};
  return get_logit_link().log_likelihood(padded, logits_.data()) - std::log(sum / length);
}

// The distribution is a mixture, with complex weights `shares_`, of independent binomials with the
// complex rates q. Its covariance is the mean of their variances plus the variance of their means.
void ConditionalBinomials::differentiate(Index first, Index count, double* scores, double* weights,
                                         kernels::Vectors<double> factors) const {
  const double* rates = &rates_[first];
  const double* signs = &signs_[first];
  const double* successes = &successes_[first];
  const double* failures = &failures_[first];
  const auto get_factor = [&](Index k) { return factors.data + k * factors.stride; };
  double* means = scores;  // Of q.
  std::fill_n(means, count, 0);
  for (Index k = 0; k < node_count_; ++k) {
    double* real = get_factor(k);
    double* imaginary = get_factor(node_count_ + k);
    const double versine = versines_[k], sine = sines_[k];
    const double share_real = shares_[k].real(), share_imaginary = shares_[k].imag();
    for (Index i = 0; i < count; ++i) {
      const double rate = rates[i], scale = rate / (1 - 2 * rate * (1 - rate) * versine);
      real[i] = scale * (1 - (1 - rate) * versine);
      imaginary[i] = scale * (1 - rate) * signs[i] * sine;
    }
    for (Index i = 0; i < count; ++i)
      means[i] += share_real * real[i] - share_imaginary * imaginary[i];
  }

  if (weights != nullptr) {
    for (Index i = 0; i < count; ++i) weights[i] = means[i] * (1 - means[i]);
    for (Index k = 0; k < node_count_; ++k) {
      double* real = get_factor(k);
      double* imaginary = get_factor(node_count_ + k);
      const std::complex<double> root = std::sqrt(shares_[k]);
      for (Index i = 0; i < count; ++i) {
        const double deviation = real[i] - means[i];
        real[i] = root.real() * deviation - root.imag() * imaginary[i];
        imaginary[i] = root.real() * imaginary[i] + root.imag() * deviation;
        weights[i] -= real[i] * real[i] - imaginary[i] * imaginary[i];
      }
      for (Index i = 0; i < count; ++i) {
        const double scale = signs[i] * (successes[i] + failures[i]);
        real[i] *= scale;
        imaginary[i] *= scale;
      }
    }
    for (Index i = 0; i < count; ++i) weights[i] *= successes[i] + failures[i];
  }
  for (Index i = 0; i < count; ++i) {
    const double observed = signs[i] > 0 ? successes[i] : failures[i];
    scores[i] = signs[i] * (observed - (successes[i] + failures[i]) * means[i]);
  }
}

}  // namespace logitcore
