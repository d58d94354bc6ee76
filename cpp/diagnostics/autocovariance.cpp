#include "diagnostics/autocovariance.hpp"

// Callers run in parallel already. Without its thread pool and plan cache, pocketfft has no global
// state, so it is safe on any thread and after a fork.
#define POCKETFFT_NO_MULTITHREADING
#define POCKETFFT_CACHE_SIZE 0
#include <algorithm>
#include <cmath>
#include <pocketfft.hpp>
#include <utility>

#include "diagnostics/sums.hpp"

namespace logitcore {
namespace {

// The FFT costs about as much as this many direct sums.
constexpr Index min_fft_lags = 40;
// The lag whose autocorrelation predicts the number of lags required.
constexpr Index probe_lag = 8;

// In-place real FFT of each row. A spectrum is stored as r0, r1, i1, r2, i2, ...
void transform_rows(std::vector<double>& rows, std::size_t row_length, bool is_forward) {
  const pocketfft::stride_t strides{static_cast<Index>(row_length * sizeof(double)),
                                    sizeof(double)};
  pocketfft::r2r_fftpack({rows.size() / row_length, row_length}, strides, strides, {1}, is_forward,
                         is_forward, rows.data(), rows.data(),
                         is_forward ? 1 : 1 / static_cast<double>(row_length));
}

}  // namespace

Autocovariance::Autocovariance(const Sequences& sequences)
    : centred_(std::ssize(sequences), std::ssize(sequences.front())),
      sequences_(centred_.view_chains()) {
  auto next = centred_.pooled().begin();
  for (const auto sequence : sequences) {
    const double mean = means_.emplace_back(compute_mean(sequence));
    next = std::ranges::transform(sequence, next, [=](double draw) { return draw - mean; }).out;
  }
}

double Autocovariance::compute_at_lag(Index lag) {
  if (fft_sums_.empty() && lag >= probe_lag) {
    const Index required_lags = lag == probe_lag ? estimate_required_lags() : lag;
    // The margin covers an underestimate, which would cost a second FFT.
    if (required_lags >= min_fft_lags) sum_by_fft(3 * required_lags + centred_.length() / 8);
  }
  if (!fft_sums_.empty() && lag >= std::ssize(fft_sums_)) sum_by_fft(centred_.length());
  const double sum = fft_sums_.empty() ? sum_directly(lag) : fft_sums_[lag];
  return sum / static_cast<double>(centred_.pooled().size());
}

// The number of lags after which the autocorrelation is negligible, assuming geometric decay.
Index Autocovariance::estimate_required_lags() const {
  constexpr double negligible = 1e-3;
  const double correlation = sum_directly(probe_lag) / sum_directly(0);
  const bool is_decaying = correlation > 0 && correlation < 1;
  const double lags = is_decaying ? probe_lag * std::log(negligible) / std::log(correlation) : 0;
  return static_cast<Index>(std::min(lags, static_cast<double>(centred_.length())));
}

double Autocovariance::sum_directly(Index lag) const {
  double sum = 0;
  for (const auto sequence : sequences_) {
    const auto lagged = sequence.subspan(lag);
    sum += sum_terms(std::ssize(lagged), [=](Index i) { return sequence[i] * lagged[i]; });
  }
  return sum;
}

void Autocovariance::sum_by_fft(Index max_lag) {
  // The convolution is circular, so lags are exact only up to the length of the zero padding.
  const Index length = centred_.length();
  const auto size = pocketfft::detail::util::good_size_real(length + std::min(max_lag, length));
  std::vector<double> spectra(sequences_.size() * size);
  for (std::size_t i = 0; i < sequences_.size(); ++i)
    std::ranges::copy(sequences_[i], &spectra[i * size]);
  transform_rows(spectra, size, true);

  fft_sums_.assign(size, 0);
  for (const double* row = spectra.data(); row != spectra.data() + spectra.size(); row += size) {
    for (std::size_t k = 0; k < size; ++k) fft_sums_[k] += row[k] * row[k];
  }
  // The power spectrum is real: move each squared imaginary part into its real part.
  for (std::size_t k = 2; k < size; k += 2) fft_sums_[k - 1] += std::exchange(fft_sums_[k], 0);
  transform_rows(fft_sums_, size, false);
  fft_sums_.resize(size - length + 1);
}

std::vector<double> compute_autocorrelation(std::span<const double> chain, Index max_lag) {
  Autocovariance autocovariance({chain});
  const double variance = is_constant(chain) ? undefined : autocovariance.compute_at_lag(0);
  std::vector<double> correlations(max_lag + 1);
  for (Index lag = 0; lag <= max_lag; ++lag)
    correlations[lag] = autocovariance.compute_at_lag(lag) / variance;
  return correlations;
}

}  // namespace logitcore
