#include "mcmc/polya_gamma.hpp"

#include <cmath>

#include "kernels/access.hpp"

namespace logitcore {
namespace {

// The density of 4 PG(b, c) over that of its inverse Gaussian proposal, scaled to be at most 1: the
// sum over n of (-1)^n (b)_n / n! (2n + b) / b exp(-2n (n + b) / x) (Windle, Polson and Scott,
// 2014).
double compute_density_ratio(double x, double b) {
  constexpr double max_x = 100;  // The ratio falls like exp(-pi^2 x / 8).
  if (x > max_x) return 0;
  double sum = 1;
  double rising = -1;  // (-1)^n (b)_n / (n! b)
  for (int term = 1;; ++term) {
    const auto n = static_cast<double>(term);
    const double exponential_factor = std::exp(-2 * n * (n + b) / x);
    if (exponential_factor < 1e-18) return sum;
    sum += rising * (2 * n + b) * exponential_factor;
    rising *= -(n + b) / (n + 1);
  }
}

// PG(b, tilt) for 0 < b < 1, by the rejection that kernels/simd/polya_gamma.hpp uses for b = 1.
double draw_fractional_shape(double b, double tilt, Random& random) {
  const double z = b * std::abs(tilt) / 2;
  while (true) {
    const double y = std::pow(random.draw_normal(), 2) / 2;
    const double root = z + y + std::sqrt(y * (y + 2 * z));
    const double x = b * b / (random.draw_uniform() * (root + z) < root ? root : z * z / root);
    if (random.draw_uniform() < compute_density_ratio(x, b)) return x / 4;
  }
}

}  // namespace

// The distribution is additive in its shape, so an integer shape is a sum of PG(1, tilt) draws.
void PolyaGamma::draw(std::span<const double> shape, const double* tilt, double* out,
                      Random& random, const ExecutionContext& context) {
  for (Index i = 0; i < std::ssize(shape); ++i) {
    const auto integer_part = static_cast<Index>(shape[i]);
    const double fraction = shape[i] - static_cast<double>(integer_part);
    out[i] = fraction > 0 ? draw_fractional_shape(fraction, tilt[i], random) : 0;
    for (Index unit_index = 0; unit_index < integer_part; ++unit_index) {
      while (queue_size_ == capacity) {
        context.throw_if_cancelled();
        process_queue(out, random);
      }
      output_indices_[queue_size_] = i;
      tilt_[queue_size_++] = tilt[i];
    }
  }
  while (queue_size_ > 0) {
    context.throw_if_cancelled();
    process_queue(out, random);
  }
}

void PolyaGamma::process_queue(double* out, Random& random) {
  for (Index k = 0; k < queue_size_; ++k) {
    normal_[k] = random.draw_normal();
    branch_[k] = random.draw_uniform();
    accept_[k] = random.draw_uniform();
  }
  kernels::get_active_table().try_polya_gamma(tilt_.data(), normal_.data(), branch_.data(),
                                              accept_.data(), result_.data(),
                                              kernels::pad_count(queue_size_));
  Index rejected_count = 0;
  for (Index k = 0; k < queue_size_; ++k) {
    out[output_indices_[k]] += result_[k];
    output_indices_[rejected_count] = output_indices_[k];
    tilt_[rejected_count] = tilt_[k];
    rejected_count += static_cast<Index>(result_[k] == 0);
  }
  queue_size_ = rejected_count;
}

}  // namespace logitcore
