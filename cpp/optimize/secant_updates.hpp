#pragma once

#include <ranges>
#include <utility>
#include <vector>

#include "base/dense.hpp"

namespace logitcore {

// The L-BFGS corrections to an inverse information, from the latest steps. `base.solve(vector)`
// applies the uncorrected inverse.
class SecantUpdates {
 public:
  // An inexact base can be wrong by any scale factor, which the latest step estimates if
  // `should_rescale`.
  SecantUpdates(Index max_count, bool should_rescale)
      : max_count_(max_count), should_rescale_(should_rescale) {}

  void clear() {
    secants_.clear();
    scale_ = 1;
  }

  void add(Vector step, Vector gradient_difference, const auto& base) {
    const double curvature = step.dot(gradient_difference);
    if (!(curvature > 0)) return;
    if (should_rescale_)
      scale_ = curvature / gradient_difference.dot(base.solve(gradient_difference));
    if (std::ssize(secants_) == max_count_) secants_.erase(secants_.begin());
    secants_.push_back({.step = std::move(step),
                        .gradient_difference = std::move(gradient_difference),
                        .curvature = curvature});
  }

  Vector solve(Vector vector, const auto& base) {
    for (Secant& secant : std::views::reverse(secants_)) {
      secant.alpha = secant.step.dot(vector) / secant.curvature;
      vector -= secant.alpha * secant.gradient_difference;
    }
    vector = scale_ * base.solve(std::move(vector));
    for (const Secant& secant : secants_) {
      const double beta = secant.gradient_difference.dot(vector) / secant.curvature;
      vector += (secant.alpha - beta) * secant.step;
    }
    return vector;
  }

 private:
  struct Secant {
    Vector step;
    Vector gradient_difference;
    double curvature;
    double alpha = 0;
  };

  Index max_count_;
  bool should_rescale_;
  double scale_ = 1;
  std::vector<Secant> secants_;
};

}  // namespace logitcore
