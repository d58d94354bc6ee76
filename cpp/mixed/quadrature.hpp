// Adaptive Gauss-Hermite quadrature over the effects of a model with one scalar random term.
#pragma once

#include "mixed/conditional_modes.hpp"

namespace logitcore {

// The sum of exp(log_weights[k]) f(nodes[k]) approximates the integral of f / sqrt(2 pi). One node
// gives the Laplace approximation.
struct QuadratureRule {
  Vector nodes;
  Vector log_weights;
};

// The quadrature's addition to the Laplace approximation, and the parts of the gradient of their
// sum. Group g has the nodes modes[g] + sds[g] rule.nodes.
struct QuadratureSums {
  double log_correction = 0;
  Vector gradient;     // By the thresholds and the factor, at fixed nodes.
  Vector mean_scores;  // By each row's predictor, at fixed nodes.
  Vector by_mode;      // By each group's mode.
  Vector by_log_sd;    // By the logarithm of each group's `sds` entry.
};

QuadratureSums integrate_effects(ConditionalModes& modes, const Vector& sds,
                                 const QuadratureRule& rule, const ExecutionContext& context);

}  // namespace logitcore
