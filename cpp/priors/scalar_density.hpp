#pragma once

#include <cmath>

#include "base/random.hpp"

namespace logitcore {

// The density p(z) of a scale mixture of normals: z given a precision w is Normal(0, 1 / w), and w
// has a mixing distribution. Every member must be finite at z = 0.
class ScalarDensity {
 public:
  virtual ~ScalarDensity() = default;

  // log p(z) is log_kernel(z) + log_normalizer().
  virtual double log_kernel(double z) const = 0;
  virtual double log_normalizer() const = 0;
  // The derivative of log p(z); 0 at a kink.
  virtual double differentiate(double z) const = 0;

  // The log density of w, up to a constant.
  virtual double log_mixing_kernel(double precision) const = 0;
  virtual double draw_precision(Random& random) const = 0;
  // Draws w given z.
  virtual double draw_conditional_precision(double z, Random& random) const = 0;

  // The members below affect the efficiency of optimisers and samplers, but not their target.

  // A positive, bounded substitute for the negative Hessian. It is E[w | z] = -differentiate(z) / z
  // if p is smooth. That diverges at a kink, so evaluate it at hypot(z, 1) if p has one.
  virtual double approximate_precision(double z) const = 0;
  // The maximum second derivative of log p(z), or 0 if p is log-concave. The posterior can be
  // multimodal only where the likelihood's precision is lower.
  virtual double max_convexity() const = 0;
  // The approximate standard deviation of log w given z.
  virtual double log_precision_sd() const { return 1; }

  // Whether w is always 1, which enables the fast paths.
  virtual bool is_normal() const { return false; }

  double draw(Random& random) const {
    const double normal = random.draw_normal();
    return normal / std::sqrt(draw_precision(random));
  }
};

}  // namespace logitcore
