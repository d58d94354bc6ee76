#include "base/random.hpp"

#include <cmath>
#include <cstddef>
#include <numbers>

namespace logitcore {
namespace {

// SplitMix64, which maps consecutive integers to uncorrelated words.
std::uint64_t split_mix(std::uint64_t& counter) {
  std::uint64_t word = counter += 0x9e3779b97f4a7c15U;
  word = (word ^ (word >> 30U)) * 0xbf58476d1ce4e5b9U;
  word = (word ^ (word >> 27U)) * 0x94d049bb133111ebU;
  return word ^ (word >> 31U);
}

// Layers of equal area that cover a decreasing density (Marsaglia and Tsang, 2000). Layer i is
// edge[i] wide and spans height[i] to height[i + 1]; layer 0 also covers the tail.
struct Ziggurat {
  static constexpr std::size_t layer_count = 256;
  std::array<double, layer_count + 1> edge{};
  std::array<double, layer_count + 1> height{};

  Ziggurat(double tail_start, double tail_area, double (*density)(double),
           double (*inverse)(double)) noexcept {
    edge[1] = tail_start;
    height[1] = density(tail_start);
    const double area = edge[1] * height[1] + tail_area;
    edge[0] = area / height[1];
    for (std::size_t i = 2; i < layer_count; ++i) {
      height[i] = height[i - 1] + area / edge[i - 1];
      edge[i] = inverse(height[i]);
    }
    height[layer_count] = 1;
  }

  double interpolate_height(std::size_t layer, double fraction) const {
    return height[layer] + fraction * (height[layer + 1] - height[layer]);
  }
};

double normal_density(double x) noexcept { return std::exp(-x * x / 2); }
double exponential_density(double x) noexcept { return std::exp(-x); }

// These values make the top layer end exactly at the density's maximum.
constexpr double normal_tail_start = 3.6541528853610088;
constexpr double exponential_tail_start = 7.6971174701310497;

const Ziggurat normal_layers(normal_tail_start,
                             std::erfc(normal_tail_start / std::numbers::sqrt2) /
                                 (std::numbers::sqrt2 * std::numbers::inv_sqrtpi),
                             normal_density, [](double y) { return std::sqrt(-2 * std::log(y)); });
const Ziggurat exponential_layers(exponential_tail_start,
                                  exponential_density(exponential_tail_start), exponential_density,
                                  [](double y) { return -std::log(y); });

}  // namespace

Random::Random(std::uint64_t seed, std::uint64_t stream) {
  std::uint64_t counter = split_mix(seed) + stream;
  counter = split_mix(counter);
  for (auto& word : state_) word = split_mix(counter);
}

double Random::draw_normal() {
  double value = 0;
  fill_normal({&value, 1});
  return value;
}

void Random::fill_normal(std::span<double> values) {
  Random local = *this;  // Its state stays in registers.
  for (double& value : values) {
    const std::uint64_t word = local.draw_bits();
    const std::size_t layer = word % Ziggurat::layer_count;
    value = (2 * to_unit_interval(word) - 1) * normal_layers.edge[layer];
    if (std::abs(value) >= normal_layers.edge[layer + 1]) [[unlikely]] {
      *this = local;
      value = draw_normal_outside_core(layer, value);
      local = *this;
    }
  }
  *this = local;
}

// For an `x` in the part of its layer that the density does not entirely cover.
double Random::draw_normal_outside_core(std::size_t layer, double x) {
  if (layer == 0) return std::copysign(draw_normal_tail(), x);
  const double height = normal_layers.interpolate_height(layer, draw_uniform());
  return height < normal_density(x) ? x : draw_normal();
}

// Marsaglia (1964): an exponential proposal beyond `normal_tail_start`.
double Random::draw_normal_tail() {
  while (true) {
    const double excess = draw_exponential() / normal_tail_start;
    if (2 * draw_exponential() > excess * excess) return normal_tail_start + excess;
  }
}

double Random::draw_exponential() {
  double offset = 0;
  while (true) {
    const std::uint64_t word = draw_bits();
    const std::size_t layer = word % Ziggurat::layer_count;
    const double x = to_unit_interval(word) * exponential_layers.edge[layer];
    if (x < exponential_layers.edge[layer + 1]) return offset + x;
    if (layer == 0) {
      offset += exponential_tail_start;  // The tail is the same distribution, shifted.
    } else if (exponential_layers.interpolate_height(layer, draw_uniform()) <
               exponential_density(x)) {
      return offset + x;
    }
  }
}

// Marsaglia and Tsang (2000), "A simple method for generating gamma variables".
double Random::draw_gamma(double shape) {
  const double boost = shape < 1 ? std::exp(-draw_exponential() / shape) : 1;
  const double centre = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  const double scale = 1 / std::sqrt(9 * centre);
  while (true) {
    const double x = draw_normal();
    const double root = 1 + scale * x;
    if (root <= 0) continue;
    const double cube = root * root * root;
    if (-draw_exponential() < x * x / 2 + centre * (1 - cube + std::log(cube))) {
      return boost * centre * cube;
    }
  }
}

}  // namespace logitcore
