#pragma once

#include <numbers>

#include "priors/scalar_density.hpp"

namespace logitcore {

// The standard normal, whose mixing distribution is a point mass at 1.
class NormalDensity final : public ScalarDensity {
 public:
  double log_kernel(double z) const override { return -z * z / 2; }
  double log_normalizer() const override { return -std::log(2 * std::numbers::pi) / 2; }
  double differentiate(double z) const override { return -z; }

  double log_mixing_kernel(double precision) const override {
    return precision == 1 ? 0 : -HUGE_VAL;
  }
  double draw_precision(Random& /*random*/) const override { return 1; }
  double draw_conditional_precision(double /*z*/, Random& /*random*/) const override { return 1; }

  double approximate_precision(double /*z*/) const override { return 1; }
  double max_convexity() const override { return 0; }
  bool is_normal() const override { return true; }
};

}  // namespace logitcore
