// Elementary functions on SIMD registers.
#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <numbers>
#include <type_traits>
#include <xsimd/xsimd.hpp>

#include "base/index.hpp"
#include "kernels/simd/coefficients.hpp"

namespace logitcore::kernels::LOGITCORE_SIMD_PATH {

template <class T>
using Batch = xsimd::batch<T>;
template <class T>
using Bits = xsimd::as_unsigned_integer_t<T>;
template <class T>
constexpr Index lanes = Batch<T>::size;
template <class T>
constexpr bool is_float = std::is_same_v<T, float>;
template <class T>
constexpr int mantissa_bits = std::numeric_limits<T>::digits - 1;
// exp of plus or minus this is still a normal number.
template <class T>
constexpr T exp_limit = is_float<T> ? 86 : 707;

template <class T>
XSIMD_INLINE Batch<T> load(const T* source) {
  return Batch<T>::load_unaligned(source);
}

// A loop with much arithmetic per load keeps too few loads in flight to hide the memory's latency.
XSIMD_INLINE void prefetch_ahead([[maybe_unused]] const double* address) {
#ifdef __GNUC__
  __builtin_prefetch(address + 512);
#endif
}

// Even and odd powers in two Horner chains, which halves the latency.
template <class T, std::size_t count>
XSIMD_INLINE Batch<T> evaluate_polynomial(Batch<T> x, const T (&coefficients)[count]) {
  static_assert(count % 2 == 1);
  const Batch<T> square = x * x;
  Batch<T> even = coefficients[count - 1];
  Batch<T> odd = coefficients[count - 2];
#pragma GCC unroll 16
  for (std::size_t k = count - 3; k > 0; k -= 2) {
    even = fma(even, square, Batch<T>(coefficients[k]));
    odd = fma(odd, square, Batch<T>(coefficients[k - 1]));
  }
  return fma(odd, x, fma(even, square, Batch<T>(coefficients[0])));
}

// (exp(r) - 1) / r for |r| <= log(2) / 2.
template <class T>
XSIMD_INLINE Batch<T> exp_remainder(Batch<T> r) {
  if constexpr (is_float<T>) {
    return evaluate_polynomial(r, exp_series_float);
  } else {
    return evaluate_polynomial(r, exp_series_double);
  }
}

// exp(x) for |x| <= exp_limit, as 2^k exp(r) with x = k log(2) + r.
template <class T>
XSIMD_INLINE Batch<T> exp_in_range(Batch<T> x) {
  // Adding this rounds to a whole number and leaves it in the lowest bits.
  const Batch<T> rounding_constant = static_cast<T>(Bits<T>{3} << (mantissa_bits<T> - 1));
  const Batch<T> shifted = fma(x, Batch<T>(std::numbers::log2e_v<T>), rounding_constant);
  const Batch<T> k = shifted - rounding_constant;
  Batch<T> r;
  if constexpr (is_float<T>) {
    r = fnma(k, Batch<T>(std::numbers::ln2_v<T>), x);
  } else {
    // log(2) in two parts, the first short enough for its product with k to be exact.
    r = fnma(k, Batch<T>(1.9082149292705877e-10), fnma(k, Batch<T>(2977044471 * 0x1p-32), x));
  }
  const Batch<T> power = fma(exp_remainder(r), r, Batch<T>(1));
  const auto exponent = xsimd::bitwise_cast<Bits<T>>(shifted) << mantissa_bits<T>;
  return xsimd::bitwise_cast<T>(xsimd::bitwise_cast<Bits<T>>(power) + exponent);
}

// exp(-x) for x >= 0.
template <class T>
XSIMD_INLINE Batch<T> exp_negative(Batch<T> x) {
  return select(x > exp_limit<T>, Batch<T>(0), exp_in_range(-x));
}

// Phi(-a) exp(a^2 / 2) for a >= 0. The relative accuracy is uniform in a.
template <class T>
XSIMD_INLINE Batch<T> scaled_normal_tail(Batch<T> a) {
  const Batch<T> pivot = static_cast<T>(normal_tail_pivot);
  const Batch<T> t = pivot / (pivot + a);
  if constexpr (is_float<T>) {
    return t * evaluate_polynomial(t + t - 1, normal_tail_series_float);
  } else {
    return t * evaluate_polynomial(t + t - 1, normal_tail_series_double);
  }
}

// A sum of logarithms, kept as a product so that it costs one logarithm in all. Callers multiply up
// to `run_length` factors per lane, without overflow or underflow, and pass the product.
template <class T>
class LogSum {
 public:
  static constexpr Index run_length = 16;

  XSIMD_INLINE void add_log(Batch<T> product) {
    const auto bits = xsimd::bitwise_cast<Bits<T>>(mantissa_ * product);
    exponent_ += (bits >> mantissa_bits<T>)-bias;
    mantissa_ = xsimd::bitwise_cast<T>((bits & mantissa_mask) | (bias << mantissa_bits<T>));
  }

  XSIMD_INLINE double total() const {
    const auto exponent = static_cast<std::make_signed_t<Bits<T>>>(reduce_add(exponent_));
    return static_cast<double>(exponent) * std::numbers::ln2 +
           std::log(static_cast<double>(reduce_mul(mantissa_)));
  }

 private:
  static constexpr Bits<T> bias = std::numeric_limits<T>::max_exponent - 1;
  static constexpr Bits<T> mantissa_mask = (Bits<T>{1} << mantissa_bits<T>)-1;

  Batch<T> mantissa_ = T{1};
  Batch<Bits<T>> exponent_ = Bits<T>{0};
};

}  // namespace logitcore::kernels::LOGITCORE_SIMD_PATH
