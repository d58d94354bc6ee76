#include "subsampling/remainder_sampler.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace logitcore {

double compute_poisson_factor(double remainder, double bound) {
#ifdef LOGITCORE_CHECK_BOUNDS
  constexpr double rounding_error = 1e-6;  // Of a row with up to 1e9 trials.
  if (!(std::abs(remainder) <= bound + rounding_error))
    throw std::logic_error("a row's remainder exceeds its bound");
#endif
  return std::clamp(1 + remainder / bound, 0.0, 2.0);
}

void RemainderSampler::draw_rows(VectorView step, double scale, Random& random) {
  source_.process().draw(scale, random, rows_);
  thin_rows(step, random);
  evaluate_rows(step, scale);
}

// Thinning: a factor is at most 2.
void RemainderSampler::draw_tilted_rows(VectorView step, double scale, Random& random) {
  source_.process().draw(2 * scale, random, rows_);
  thin_rows(step, random);
  evaluate_rows(step, scale);
  std::size_t kept_count = 0;
  for (std::size_t k = 0; k < rows_.size(); ++k) {
    rows_[kept_count] = rows_[k];
    factors_[kept_count] = factors_[k];
    kept_count += 2 * random.draw_uniform() < factors_[k] ? 1 : 0;
  }
  rows_.resize(kept_count);
}

double sum_logs(std::span<const double> factors) {
  double sum = 0, product = 1;
  for (const double factor : factors) {
    product *= factor;
    if (product > 1e-100 && product < 1e100) continue;
    sum += std::log(product);
    product = 1;
  }
  return sum + std::log(product);
}

// A row's bound falls with the cube of its cosine. Keeping the row with that probability gives the
// Poisson process of the lower bound.
void RemainderSampler::thin_rows(VectorView step, Random& random) {
  // The tightest bounds would make the estimate too noisy.
  constexpr double oversampling = 16;
  bound_fractions_.assign(rows_.size(), 1);
  const RowDirections* directions = source_.directions();
  if (directions == nullptr || rows_.empty()) return;
  directions->set_probe(step, probe_, tile_);
  directions->bound_cosines(rows_, probe_, bound_fractions_.data());
  std::size_t kept_count = 0;
  for (std::size_t k = 0; k < rows_.size(); ++k) {
    const double cosine = bound_fractions_[k];
    const double fraction = std::min(1.0, oversampling * cosine * cosine * cosine);
    rows_[kept_count] = rows_[k];
    bound_fractions_[kept_count] = fraction;
    kept_count += random.draw_uniform() < fraction ? 1 : 0;
  }
  rows_.resize(kept_count);
}

void RemainderSampler::evaluate_rows(VectorView step, double scale) {
  const GlmLikelihood& likelihood = source_.likelihood();
  const RowSelection drawn = rows();
  factors_.resize(kernels::pad_count(drawn.count));
  points_.resize(step.size(), 2);
  points_ << source_.centre(), step;
  for (Index first = 0; first < drawn.count; first += block_rows) {
    const RowSelection block =
        drawn.slice({.first = first, .count = std::min(block_rows, drawn.count - first)});
    const Index padded_count = kernels::pad_count(block.count);
    const Index size = likelihood.family().predictor_count() * padded_count;
    double* eta = eta_.reserve(2 * size);
    for (Index k = 0; k < likelihood.family().predictor_count(); ++k) {
      likelihood.design(k).multiply_rows(
          block, skip_elements(view_vectors(points_), likelihood.first_parameter(k)),
          {.data = eta + k * padded_count, .count = 2, .stride = size}, tile_);
    }
    for (Index i = 0; likelihood.offset() != nullptr && i < block.count; ++i)
      eta[i] += likelihood.offset()[block[i]];

    expansions_.reset(likelihood.family(), block, eta);
    double* factors = &factors_[first];
    expansions_.compute_remainders(eta + size, factors);
    for (Index i = 0; i < block.count; ++i) {
      const double rate = bound_fractions_[first + i] * source_.process().get_rate(block[i]);
      factors[i] = compute_poisson_factor(factors[i], scale * rate);
    }
  }
}

}  // namespace logitcore
