#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>

#include "base/aligned.hpp"
#include "design/standardize.hpp"

namespace logitcore {

// Statistics of a sparse column's nonzero entries, which one pass over the rows can accumulate.
class alignas(cache_line_bytes) ColumnSummary {
 public:
  void add_entry(double value, double weight) {
    const auto exponent = static_cast<int>(std::bit_cast<std::uint64_t>(value) >> 52U & 0x7ffU);
    exponents_ |= std::uint64_t{1} << std::clamp(exponent - first_exponent, 0, 63);
    ++entry_count_;
    weight_ += weight;
    sum_ += weight * value;
    sum_of_squares_ += weight * value * value;
    low_ = std::min(low_, value);
    high_ = std::max(high_, value);
  }

  Index entry_count() const { return entry_count_; }

  // The result of `standardize`, with the magnitudes of the scaled but unshifted column. It is
  // empty unless most of `total_weight` is on zeros and the column provably has no outliers.
  std::optional<ColumnScale> find_scale(double total_weight, bool centre, double gap_factor) const {
    if (!(2 * weight_ < total_weight) || !has_contiguous_magnitudes() ||
        (gap_factor != 0 && gap_factor < max_magnitude_ratio)) {
      return std::nullopt;
    }
    const double max_abs = std::max(high_, -low_), mean = sum_ / total_weight;
    const bool is_two_valued = low_ == high_;
    // The zeros keep the subtracted term below half of the first, so nothing cancels.
    const double scale =
        is_two_valued
            ? max_abs
            : std::sqrt(compute_sample_variance(sum_of_squares_ - sum_ * mean, total_weight));
    const double shift = is_two_valued ? std::min(low_, 0.0) : mean;
    return ColumnScale{.shift = centre ? shift : 0,
                       .scale = scale,
                       .max_abs = max_abs / scale,
                       .inlier_max_abs = max_abs / scale,
                       .is_two_valued = is_two_valued};
  }

 private:
  static constexpr int first_exponent = 1023 - 32;  // Biased, as IEEE 754 stores it.
  static constexpr double max_magnitude_ratio = 16;

  // Whether each magnitude is below `max_magnitude_ratio` times the next smaller one, which holds
  // if their exponents differ by at most 3. Inliers that include 0 then expand to all values.
  bool has_contiguous_magnitudes() const {
    if (exponents_ == 0 || (exponents_ & 1U) != 0 || exponents_ >> 63U != 0) return false;
    const std::uint64_t covered = exponents_ | exponents_ << 1U | exponents_ << 2U;
    const std::uint64_t run = covered >> std::countr_zero(covered);
    return (run & (run + 1)) == 0;
  }

  // A bit per binary exponent that occurs. The first and last bits include all those beyond them.
  std::uint64_t exponents_ = 0;
  Index entry_count_ = 0;
  double weight_ = 0;
  double sum_ = 0;
  double sum_of_squares_ = 0;
  double low_ = HUGE_VAL;
  double high_ = -HUGE_VAL;
};

}  // namespace logitcore
