// Exact PG(1, c) draws by rejection, with no branches.
//
// 4 PG(1, c) has the density cosh(z) exp(-z^2 x / 2) f(x), with z = |c| / 2 and f the density of
// the time at which Brownian motion leaves (-1, 1) (Polson, Scott and Windle, 2013). f lies below
// g(x) = sqrt(2 / (pi x^3)) exp(-1 / (2x)), twice the density of first reaching +1, and g under the
// same tilt is an inverse Gaussian. So propose from that, and accept with probability f / g.
#pragma once

#include "kernels/simd/math.hpp"

namespace logitcore::kernels::LOGITCORE_SIMD_PATH {

// f / g from whichever of f's two theta series converges faster. Either way q <= exp(-2 pi), so
// the first term left out, 7 q^6, is below rounding.
XSIMD_INLINE Batch<double> exit_density_ratio(Batch<double> x, Batch<double> inverse) {
  constexpr double pi = std::numbers::pi;
  const auto is_small = x < 2 / pi;
  const Batch<double> q = exp_negative(select(is_small, 4.0 * inverse, pi * pi * x));
  const Batch<double> series = fma(q, fma(5.0 * q, q, Batch<double>(-3)), Batch<double>(1));
  const Batch<double> half_pi_x = pi / 2 * x;
  const Batch<double> leading_factor =
      half_pi_x * sqrt(half_pi_x) * exp_negative(pi * pi / 8 * x - 0.5 * inverse);
  return select(is_small, series, leading_factor * series);
}

inline void try_polya_gamma(const double* tilt, const double* normal, const double* branch,
                            const double* accept, double* out, Index count) {
  for (Index i = 0; i < count; i += lanes<double>) {
    // The inverse Gaussian with mean 1 / z and shape 1, by Michael, Schucany and Haas (1976).
    const Batch<double> z = 0.5 * abs(load(tilt + i));
    const Batch<double> y = 0.5 * load(normal + i) * load(normal + i);
    const Batch<double> root = z + y + sqrt(y * (y + z + z));
    const Batch<double> inverse = select(load(branch + i) * (root + z) < root, root, z * z / root);
    const Batch<double> x = 1.0 / inverse;
    select(load(accept + i) < exit_density_ratio(x, inverse), 0.25 * x, Batch<double>(0))
        .store_unaligned(out + i);
  }
}

}  // namespace logitcore::kernels::LOGITCORE_SIMD_PATH
