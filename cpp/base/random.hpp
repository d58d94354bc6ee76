#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace logitcore {

// One numbered stream of random numbers: xoshiro256++ (Blackman and Vigna, 2021). The distributions
// are implemented here because those of the standard library differ between platforms.
class Random {
 public:
  Random(std::uint64_t seed, std::uint64_t stream);

  // Uniform on (0, 1), never at either end, and symmetric about one half.
  double draw_uniform() { return to_unit_interval(draw_bits()); }
  double draw_normal();
  // The same values as repeated calls of `draw_normal`, in less time.
  void fill_normal(std::span<double> values);
  double draw_exponential();
  double draw_gamma(double shape);

 private:
  static double to_unit_interval(std::uint64_t word) {
    return (static_cast<double>(static_cast<std::int64_t>(word >> 12U)) + 0.5) * 0x1p-52;
  }

  std::uint64_t draw_bits() {
    auto& [a, b, c, d] = state_;
    const std::uint64_t result = std::rotl(a + d, 23) + a;
    const std::uint64_t shifted = b << 17U;
    c ^= a;
    d ^= b;
    b ^= c;
    a ^= d;
    c ^= shifted;
    d = std::rotl(d, 45);
    return result;
  }

  double draw_normal_outside_core(std::size_t layer, double x);
  double draw_normal_tail();

  std::array<std::uint64_t, 4> state_{};
};

}  // namespace logitcore
