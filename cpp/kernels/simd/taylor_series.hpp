// The terms of degree 3 and above in a Taylor series of the log likelihood, in single precision.
#pragma once

#include "kernels/kernels.hpp"
#include "kernels/simd/binomial.hpp"
#include "kernels/simd/linear.hpp"
#include "kernels/simd/math.hpp"

namespace logitcore::kernels::LOGITCORE_SIMD_PATH {

// Under any link, one success's and one failure's score both solve s' = s (g - s) with g = p'' /
// p', which gives each Taylor coefficient from the earlier ones.
template <class L>
double expand_rows(BinomialCounts<double> counts, const double* eta, float* series) {
  using B = Batch<double>;
  constexpr int degree = series_length + 1;
  // Beyond this score per observation, the recurrence loses too many digits.
  constexpr double max_score = 20;
  B total_bound = 0.0;
  for (Index row = 0; row < counts.row_count; row += lanes<double>) {
    const BinomialRows<L> batch(counts, eta, row);
    B success[degree], failure[degree], slope[degree];
    success[0] = batch.link.success_hazard();
    failure[0] = -batch.link.failure_hazard();
    if (any(batch.successes * (success[0] - max_score) > 0) ||
        any(batch.failures * (failure[0] + max_score) < 0)) {
      return NAN;
    }
    for (int k = 1; k < degree; ++k) {
      slope[k - 1] = batch.link.slope_coefficient(k - 1, success[k - 1], failure[k - 1]);
      success[k] = failure[k] = 0.0;
      for (int j = 0; j < k; ++j) {
        success[k] += success[k - 1 - j] * (slope[j] - success[j]) * (1.0 / k);
        failure[k] += failure[k - 1 - j] * (slope[j] - failure[j]) * (1.0 / k);
      }
      if (k < 2) continue;
      (batch.weight_outcomes(success[k], failure[k]) * (1.0 / (k + 1)))
          .store_unaligned(series + (k - 2) * counts.row_count + row);
    }
    const B bound = batch.link.remainder_bound(batch.successes, batch.failures);
    bound.store_unaligned(series + (series_length - 1) * counts.row_count + row);
    total_bound += bound;
  }
  return reduce_add(total_bound);
}

inline void convert_to_float32(Columns<double> x, Vectors<float> out) {
  for (Index j = 0; j < x.count; ++j) {
    const double* source = x.data[j] + x.first_row;
    float* destination = out.data + j * out.stride;
    for (Index row = 0; row < x.row_count; ++row)
      destination[row] = static_cast<float>(source[row]);
  }
}

template <int count>
void add_remainder_group(const float* series, Vectors<const float> eta_changes, Index row_count,
                         Remainder* out) {
  using B = Batch<float>;
  B odd[count], even[count], bound[count];
#pragma GCC unroll 8
  for (int v = 0; v < count; ++v) odd[v] = even[v] = bound[v] = 0.0F;
  for (Index row = 0; row < row_count; row += lanes<float>) {
    const auto load_coefficient = [&](int k) { return load(series + (k - 3) * row_count + row); };
#pragma GCC unroll 8
    for (int v = 0; v < count; ++v) {
      const B d = load(eta_changes.data + v * eta_changes.stride + row);
      const B square = d * d;
      const B fourth = square * square;
      odd[v] = fma(
          fma(fma(load_coefficient(7), square, load_coefficient(5)), square, load_coefficient(3)),
          square * d, odd[v]);
      even[v] = fma(fma(load_coefficient(6), square, load_coefficient(4)), fourth, even[v]);
      bound[v] = fma(load_coefficient(8) * fourth, fourth, bound[v]);
    }
  }
#pragma GCC unroll 8
  for (int v = 0; v < count; ++v) {
    out[v].odd += reduce_add(odd[v]);
    out[v].even += reduce_add(even[v]);
    out[v].bound += reduce_add(bound[v]);
  }
}

inline void add_remainders(const float* series, Vectors<const float> eta_changes, Index row_count,
                           Remainder* out) {
  for_each_group(eta_changes.count, [&]<int size>(Index first) {
    add_remainder_group<size>(series, drop_first(eta_changes, first), row_count, out + first);
  });
}

}  // namespace logitcore::kernels::LOGITCORE_SIMD_PATH
