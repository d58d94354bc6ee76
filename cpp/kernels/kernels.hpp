// The loops over rows. Only this directory uses SIMD: simd/ is compiled once per instruction set
// and reached through the table below, which passes nothing but pointers and sizes.
#pragma once

#include <type_traits>

#include "base/index.hpp"
#include "kernels/polytomous.hpp"

namespace logitcore::kernels {

// Every row count given to a kernel is a multiple of this. Callers pad with rows of zero weight.
constexpr Index row_multiple = 16;

// `row_count` rows, starting at `first_row`, of `count` columns at arbitrary addresses.
template <class T>
struct Columns {
  const T* const* data;
  Index count;
  Index first_row;
  Index row_count;
};

// `count` vectors, `stride` elements apart.
template <class T>
struct Vectors {
  T* data;
  Index count;
  Index stride;

  operator Vectors<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {.data = data, .count = count, .stride = stride};
  }
};

// Each result is summed in the same order however many vectors share the call.
template <class T>
struct LinearKernels {
  // out[k] = X coefficients[k] + offset. The offset may be null, and may be out[0].
  void (*multiply)(Columns<T> x, Vectors<const T> coefficients, const T* offset, Vectors<T> out);
  // out[k] += X' vectors[k].
  void (*transpose_multiply)(Columns<T> x, Vectors<const T> vectors, Vectors<T> out);
  // Sets shifted = z + step x and returns the sum of log(1 + exp(shifted)), or infinity where that
  // would overflow. Each exponential is within 7 + |shifted| units of roundoff.
  double (*sum_shifted_softplus)(const T* z, const T* x, T step, T* shifted, Index row_count);
};

// Weighted outcomes. If `is_binary`, the two add up to 1 in each row, or to 0 in padding.
template <class T>
struct BinomialCounts {
  const T* successes;
  const T* failures;
  Index row_count;
  bool is_binary;
};

// A row's Taylor series is the coefficients of the powers 3 to 7 of the change d in its predictor,
// and then a number b for which its log likelihood f obeys |f^(k)| / k! <= b series_radius^(8 - k),
// for k from 3 to 8 and any eta. So the truncation error is at most b d^8.
constexpr Index series_length = 6;
constexpr double series_radius = 4;

// The bounds hold only while the sum of b d^8, and the rounding error in d, are within these.
struct SeriesLimits {
  double max_truncation;
  double max_eta_error;
};

// Each row's log likelihood, and its derivatives by eta: the first, minus the second, and minus the
// third. `value` may be null, and so may the last two together.
struct RowTerms {
  double* value;
  double* score;
  double* weight;
  double* weight_slope;
};

// A link's constants and kernels, generated from its class in simd/links.hpp, which describes them.
struct Link {
  const char* name;
  const char* description;
  bool is_canonical;
  double offset_tilt;
  double (*forward)(double probability);
  // Without the binomial coefficients.
  double (*log_likelihood)(BinomialCounts<double> counts, const double* eta);
  // The same, with each row's first derivative and, unless `weight` is null, minus its second.
  double (*differentiate)(BinomialCounts<double> counts, const double* eta, Information information,
                          double* score, double* weight);
  // The first derivative alone, in single precision.
  void (*score_float32)(BinomialCounts<float> counts, const float* eta, float* score);
  void (*row_log_likelihoods)(BinomialCounts<double> counts, const double* eta, double* out);
  // The expected weight w's derivative by eta and, unless `concavity` is null, -w (log w)''.
  void (*weight_slope)(BinomialCounts<double> counts, const double* eta, double* out,
                       double* concavity);
  // The inverse link and its first two derivatives. Outputs may be null, and may be `eta`.
  void (*probability)(const double* eta, Index row_count, double* value, double* slope,
                      double* second_derivative);
  // One minus the inverse link, without cancellation.
  void (*complement)(const double* eta, Index row_count, double* out);
  // Null unless the link has a Taylor series. Writes `series_length` vectors over the rows, and
  // returns the sum of b, or NaN if the series is inaccurate.
  double (*expand_rows)(BinomialCounts<double> counts, const double* eta, float* series);
  SeriesLimits series_limits;
  // Null unless the link defines it. Bounds the magnitude of each row's third derivative for any
  // eta from `low` to `high`.
  void (*bound_third_derivative)(BinomialCounts<double> counts, const double* low,
                                 const double* high, double* out);
  PolytomousKernels cumulative;
  IntervalKernels interval;
  void (*compute_binomial_terms)(BinomialCounts<double> counts, const double* eta, RowTerms out);
  // In `lower` and `upper`, one differentiation is by that logit, and the others are by the shared
  // predictor. So their sums are the derivatives by that predictor. The value goes to `lower`.
  void (*compute_interval_terms)(LogitPairs<double> logits, PolytomousOutcomes<double> levels,
                                 RowTerms lower, RowTerms upper);
};

// Sums over rows of a Taylor series' terms: of powers 3, 5 and 7, of 4 and 6, and of 8.
struct Remainder {
  double odd;
  double even;
  double bound;
};

struct Kernels {
  const char* name;
  LinearKernels<double> doubles;
  LinearKernels<float> floats;
  // out(i, j) += a_i' diag(weight) b_j, column-major. If a is b, the upper triangle is undefined.
  void (*compute_gram)(Columns<double> a, Columns<double> b, const double* weight, double* out,
                       Index stride);
  const Link* links;
  Index link_count;
  PolytomousKernels multinomial;
  PolytomousKernels adjacent;
  // One attempt per element at PG(1, tilt), from a normal and two uniform draws. A success gives an
  // exact draw, and a failure 0. At least half succeed.
  void (*try_polya_gamma)(const double* tilt, const double* normal, const double* branch,
                          const double* accept, double* out, Index count);
  // Copies the columns in single precision.
  void (*convert_to_float32)(Columns<double> x, Vectors<float> out);
  // Adds the terms at eta_changes[k] to out[k].
  void (*add_remainders)(const float* series, Vectors<const float> eta_changes, Index row_count,
                         Remainder* out);
};

// The table that LOGITCORE_SIMD names, or else that of the widest supported instruction set.
const Kernels& get_active_table();

}  // namespace logitcore::kernels
