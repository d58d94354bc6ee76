// The inner loop of component-wise Metropolis for the logit link.
#pragma once

#include "kernels/simd/linear.hpp"
#include "kernels/simd/math.hpp"

namespace logitcore::kernels::LOGITCORE_SIMD_PATH {

template <class T>
double sum_shifted_softplus(const T* z, const T* x, T step, T* shifted, Index row_count) {
  constexpr Index run_length = LogSum<T>::run_length * lanes<T>;
  const Batch<T> limit = exp_limit<T>;
  LogSum<T> sum;
  Batch<T> max_product = T{0};
  for (Index first = 0; first < row_count; first += run_length) {
    Batch<T> product = T{1};
    for (Index row = first; row < min_index(first + run_length, row_count); row += lanes<T>) {
      const Batch<T> value = fma(load(x + row), Batch<T>(step), load(z + row));
      value.store_unaligned(shifted + row);
      if constexpr (!is_float<T>) prefetch_ahead(x + row);  // Only large designs use doubles.
      product = fma(product, exp_in_range(min(max(value, -limit), limit)), product);
    }
    max_product = max(max_product, product);
    sum.add_log(product);
  }
  // No factor is below 1, so a row clamped at the upper limit is detectable in its product.
  if (any(max_product >= exp_in_range(limit - 1))) return HUGE_VAL;
  return sum.total();
}

}  // namespace logitcore::kernels::LOGITCORE_SIMD_PATH
