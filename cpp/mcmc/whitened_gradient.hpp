#pragma once

#include <functional>

#include "density/log_density.hpp"
#include "mcmc/gaussian.hpp"

namespace logitcore {

// Writes the log density's gradient by the whitened coordinates `u` of a Gaussian. It may have
// single precision, so it serves only for proposals.
using WhitenedGradient = std::function<void(Points& u, Points& gradient, Workspace& workspace,
                                            ExecutionContext& context)>;

// Whether the density is a small, dense model with one linear predictor and a normal prior.
bool supports_prewhitening(const LogDensity& density);

// For such a density. The design is multiplied by the Gaussian's covariance factor once, so that a
// gradient needs no product with that factor.
WhitenedGradient make_prewhitened_gradient(const LogDensity& density, const Gaussian& gaussian);

}  // namespace logitcore
