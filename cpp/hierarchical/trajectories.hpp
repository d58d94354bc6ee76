#pragma once

#include <memory>
#include <vector>

#include "hierarchical/coefficient_map.hpp"
#include "mcmc/gaussian.hpp"
#include "mcmc/options.hpp"
#include "mcmc/transition.hpp"

namespace logitcore::hierarchical {

// A chain's position is the covariance parameters, the border, and the sparse effects. A run that
// does not store the sparse effects appends their sums over the iterations after burn-in.
void read_coefficients(const JointModel& model, const Vector& position, Eigen::Ref<Vector> x);
void write_coefficients(const JointModel& model, VectorView x, Vector& position);

// The sampler's coordinate s >= 0 of a standard deviation, sd = unit sinh(s). It is logarithmic
// above the unit and linear below it, so a posterior that reaches zero has no long tail.
struct SdCoordinate {
  Index index;  // Among the covariance parameters.
  double unit;
};

// What the chains share. It is constant after burn-in.
struct Tuning {
  ConditionalGaussian conditional;
  std::vector<SdCoordinate> sd_coordinates;
  // Of the border's whitened coordinates, followed by those of the covariance parameters.
  Gaussian metric;
  double step_count;  // Per trajectory, before rounding.
  double duration;    // Of a trajectory, in quarter periods of the Gaussian.
  double divergent_energy_error;
  // Only in early burn-in: this fraction of a large gain in log density offsets the energy error.
  double ascent_tolerance = 0;
  bool sums_effects = false;

  // The metric's coordinates of covariance parameters.
  Vector convert_to_coordinates(Vector parameters) const;
};

// Hamiltonian Monte Carlo on the whitened coefficients and the covariance parameters together. The
// chains of a batch share each pass over the rows.
std::unique_ptr<Transition> make_trajectories(const JointModel& model, const Tuning& tuning,
                                              const GradientFunction& likelihood_gradient,
                                              const HmcOptions& options,
                                              std::span<Chain> chain_batch,
                                              ExecutionContext& context);

}  // namespace logitcore::hierarchical
