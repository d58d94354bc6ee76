#pragma once

#include "design/row_range.hpp"
#include "kernels/kernels.hpp"

namespace logitcore {

// The mean of an inverse link, and of its first two derivatives, over a normal linear predictor.
// Derivative outputs may be null. The derivative by the variance is half the second by the mean.
struct MixtureMoments {
  double* probability;
  double* slope = nullptr;
  double* second_derivative = nullptr;
};

// For at most `block_rows` elements, which need no padding. An infinite mean gives the limit, and a
// NaN input gives NaN. The absolute error is below 1e-9.
void integrate_inverse_link(const kernels::Link& link, const double* means, const double* sds,
                            Index count, MixtureMoments out);

}  // namespace logitcore
