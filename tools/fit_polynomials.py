"""Print cpp/kernels/simd/coefficients.hpp. Pipe the output through clang-format."""

import mpmath as mp

mp.mp.dps = 60
TAIL_PIVOT = 4


def compute_exp_remainder(r):
    return mp.expm1(r) / r if r else mp.mpf(1)


def compute_scaled_normal_tail(u):
    t = (u + 1) / 2
    a = TAIL_PIVOT / t - TAIL_PIVOT
    return mp.ncdf(-a) * mp.exp(a * a / 2) / t


def print_coefficients(name, function, half_width, term_counts):
    for scalar_type, term_count in term_counts.items():
        nodes = [half_width * mp.cos(mp.pi * (k + 0.5) / term_count) for k in range(term_count)]
        vandermonde = mp.matrix([[node**k for k in range(term_count)] for node in nodes])
        coefficients = mp.lu_solve(vandermonde, mp.matrix([function(node) for node in nodes]))
        digit_count, suffix = (9, "F") if scalar_type == "float" else (17, "")
        values = ", ".join(mp.nstr(value, digit_count) + suffix for value in coefficients)
        print(f"constexpr {scalar_type} {name}_{scalar_type}[] = {{{values}}};")


print("// Written by tools/fit_polynomials.py: Chebyshev interpolants, lowest power first.")
print("#pragma once\n\nnamespace logitcore::kernels::LOGITCORE_SIMD_PATH {")
print("\n// (exp(r) - 1) / r for |r| <= log(2) / 2.")
print_coefficients("exp_series", compute_exp_remainder, mp.log(2) / 2, {"float": 5, "double": 11})
print(f"\nconstexpr double normal_tail_pivot = {TAIL_PIVOT};")
print("\n// Phi(-a) exp(a^2 / 2) / t in powers of 2t - 1, where t = pivot / (pivot + a).")
print_coefficients("normal_tail_series", compute_scaled_normal_tail, 1, {"float": 9, "double": 23})
print("\n}  // namespace logitcore::kernels::LOGITCORE_SIMD_PATH")
