#pragma once

#include <span>
#include <vector>

#include "diagnostics/chains.hpp"

namespace logitcore {

// The mean autocovariance of the sequences, each about its own mean and divided by its length.
// Small lags are summed directly on demand, and large ones by FFT, so the cost is never quadratic.
class Autocovariance {
 public:
  explicit Autocovariance(const Sequences& sequences);

  std::span<const double> means() const { return means_; }
  double compute_at_lag(Index lag);

 private:
  double sum_directly(Index lag) const;
  Index estimate_required_lags() const;
  // Sets `fft_sums_` for at least the lags up to `max_lag`.
  void sum_by_fft(Index max_lag);

  Chains centred_;
  Sequences sequences_;
  std::vector<double> means_;
  std::vector<double> fft_sums_;
};

// The autocorrelations at lags 0 to `max_lag`. They are undefined for a constant chain.
std::vector<double> compute_autocorrelation(std::span<const double> chain, Index max_lag);

}  // namespace logitcore
