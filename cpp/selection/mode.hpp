// Local maxima of the joint posterior of models and coefficients.
#pragma once

#include "linalg/bordered_cholesky.hpp"
#include "selection/surrogate.hpp"

namespace logitcore {

// A model, and a region of its coefficients. A prior row is a normal with a latent precision, and
// that precision distinguishes a mode at the prior's centre from one in its tail.
struct Configuration {
  std::vector<Index> terms;  // In ascending order.
  Vector precisions;         // The conditional mean for each row of the prior.
};

// What distinguishes two configurations. Both lists are in ascending order.
struct Difference {
  std::vector<Index> terms;  // In exactly one of the models.
  std::vector<Index> rows;   // Of the prior, with precisions that differ beyond sampling error.

  bool is_empty() const { return terms.empty() && rows.empty(); }
  bool operator==(const Difference&) const = default;
};

Difference compute_difference(const LinearPrior& prior, const Configuration& first,
                              const Configuration& second);

struct Mode : Configuration {
  std::vector<Index> parameters;
  Vector point;  // Over all parameters.
  BorderedCholesky information;
  double log_posterior;  // By Laplace's approximation.
};

// The maximum within `model` that Newton's method reaches from `start`.
Mode fit_mode(SelectionTarget target, const Membership& model, const Vector& start,
              ExecutionContext& context);

// Adds and removes single terms, and refits, for as long as the log posterior increases.
Mode optimize_terms(SelectionTarget target, Mode mode, Random& random, ExecutionContext& context);

// The fit of the model in which the terms that are uncertain at `mode` are toggled.
Mode toggle_uncertain_terms(SelectionTarget target, const Mode& mode, Random& random,
                            ExecutionContext& context);

// A small draw from Laplace's approximation. Unlike the mode, it is never exactly zero.
Vector draw_near_mode(const Mode& mode, Random& random);

// Sets the surrogate's model and precisions.
void load_configuration(Surrogate& surrogate, const Configuration& configuration);

// Toggles, in order, each of `terms` whose log odds exceed `threshold`, but at most `max_count`.
// Returns how many it toggled.
Index toggle_greedily(Surrogate& surrogate, std::span<const Index> terms, double threshold,
                      Index max_count, Random& random, const ExecutionContext& context);

}  // namespace logitcore
