#pragma once

#include "selection/model_space.hpp"
#include "selection/ordered_gaussian.hpp"
#include "selection/quadratic_approximation.hpp"

namespace logitcore {

// A model and its coefficients, under the posterior that has a quadratic for its log likelihood.
// Each row of the prior is a normal with a latent precision, so that this posterior is Gaussian
// within each model and the odds between models have a closed form. Nothing here passes over the
// rows, unless the quadratic lacks an entry.
class Surrogate {
 public:
  Surrogate(SelectionTarget target, const QuadraticApproximation& quadratic);

  const Membership& model() const { return model_; }

  // Draws the precisions of the prior's rows given `theta`, and sets the point to it.
  void load_point(VectorView theta, Random& random);
  // Sets the model to `terms`, and the point to its mean.
  void set_model(std::span<const Index> terms);
  // These two take effect in the next `load_point` or `set_model`. `set_quadratic` also empties the
  // model, so that `load_point` lists the terms in ascending order.
  void set_quadratic(const QuadraticApproximation& quadratic);
  void set_precision(Index row, double precision);
  double get_precision(Index row) const { return precisions_[row]; }
  // The point in standard normal coordinates, indexed by parameter. Absent parameters are skipped.
  void get_noise(Vector& noise) { noise(gaussian_.parameters()) = gaussian_.noise(); }
  void set_noise(const Vector& noise) { gaussian_.noise() = noise(gaussian_.parameters()); }
  // Of the model given the precisions, up to a constant.
  double compute_log_posterior() const {
    return model_.compute_log_prior() + compute_log_evidence(0);
  }

  // Save and restore the model and the point.
  void save();
  void restore();

  // The log posterior odds of the model with these terms exchanged, which are minus infinity if it
  // breaks the hierarchy. `accept` or `reject` must follow.
  double propose_exchange(std::span<const Index> removed_terms, std::span<const Index> added_terms);
  double propose_toggle(Index term);
  void accept(Random& random);
  void reject();

  // Redraws the coefficients within the model, with this correlation to their old values.
  void apply_pcn_update(double correlation, Random& random);

  // Overwrites `theta` with the point.
  void write_point(Eigen::Ref<Vector> theta);
  // The quadratic at the point, which the caller holds in `theta`.
  double log_likelihood(VectorView theta);

 private:
  void append(Index parameter);
  double compute_prior_precision(Index i, Index j) const;
  double compute_log_evidence(Index first) const;

  SelectionTarget target_;
  const QuadraticApproximation* quadratic_;
  bool has_non_normal_rows_;
  Membership model_;
  OrderedGaussian gaussian_;
  Vector precisions_;
  Vector log_densities_at_zero_;  // Of each row at theta = 0, apart from log(2 pi) / 2.
  Vector residuals_;
  Vector row_;

  std::vector<Index> saved_terms_;
  OrderedGaussian saved_gaussian_;

  // The pending proposal.
  std::vector<Index> toggled_;
  Index unchanged_count_ = 0;  // The number of parameters that it does not change.
  bool has_appended_ = false;
  std::vector<std::pair<Index, double>> removed_noise_;  // Parameters, with their noise.
};

}  // namespace logitcore
