#include "selection/surrogate.hpp"

#include <algorithm>
#include <cmath>

namespace logitcore {

Surrogate::Surrogate(SelectionTarget target, const QuadraticApproximation& quadratic)
    : target_(target),
      quadratic_(&quadratic),
      has_non_normal_rows_(target.prior.has_heavy_tails()),
      model_(target.space),
      precisions_(target.likelihood.parameter_count()),
      log_densities_at_zero_(precisions_.size()),
      residuals_(precisions_.size()),
      row_(precisions_.size()) {
  for (Index row = 0; row < precisions_.size(); ++row) set_precision(row, 1);
}

void Surrogate::set_precision(Index row, double precision) {
  const double centre = target_.prior.row(row).centre;
  precisions_[row] = precision;
  log_densities_at_zero_[row] = std::log(target_.get_diagonal_entry(row) * std::sqrt(precision)) -
                                precision * centre * centre / 2;
}

void Surrogate::load_point(VectorView theta, Random& random) {
  model_.read_point(theta);
  const std::vector<Index> parameters = model_.parameters();
  if (has_non_normal_rows_) {
    target_.update_residuals(parameters, theta, residuals_);
    for (Index j = 0; j < theta.size(); ++j) {
      const LinearPrior::Row& row = target_.prior.row(j);
      if (row.is_normal()) continue;
      // The row of an excluded parameter has no residual, and its precision keeps its prior.
      set_precision(j, theta[j] == 0
                           ? row.density->draw_precision(random)
                           : row.density->draw_conditional_precision(residuals_[j], random));
    }
  }
  gaussian_.truncate(0);
  for (const Index j : parameters) append(j);
  gaussian_.read_point(theta);
}

void Surrogate::set_model(std::span<const Index> terms) {
  model_.assign(terms);
  gaussian_.truncate(0);
  for (const Index j : model_.parameters()) append(j);
  gaussian_.noise().setZero();
}

void Surrogate::set_quadratic(const QuadraticApproximation& quadratic) {
  quadratic_ = &quadratic;
  model_.assign({});
}

void Surrogate::save() {
  saved_terms_ = model_.terms();
  saved_gaussian_.assign(gaussian_);
}

void Surrogate::restore() {
  model_.assign(saved_terms_);
  gaussian_.assign(saved_gaussian_);
}

double Surrogate::compute_prior_precision(Index i, Index j) const {
  double sum = 0;
  for (const auto& a : target_.prior.get_entries(i)) {
    for (const auto& b : target_.prior.get_entries(j)) {
      if (a.row == b.row) sum += precisions_[a.row] * a.value * b.value;
    }
  }
  return sum;
}

void Surrogate::append(Index parameter) {
  Index length = 0;
  for (const Index other : gaussian_.parameters()) {
    row_[length++] =
        quadratic_->curvature(other, parameter) + compute_prior_precision(other, parameter);
  }
  row_[length++] =
      quadratic_->diagonal()[parameter] + compute_prior_precision(parameter, parameter);
  double shift = quadratic_->slope(parameter);
  for (const auto& entry : target_.prior.get_entries(parameter)) {
    shift += precisions_[entry.row] * entry.value * target_.prior.row(entry.row).centre;
  }
  gaussian_.append(parameter, row_.head(length), shift);
}

double Surrogate::compute_log_evidence(Index first) const {
  double sum = gaussian_.compute_log_integral(first);
  for (const Index j : gaussian_.parameters().subspan(first)) sum += log_densities_at_zero_[j];
  return sum;
}

double Surrogate::propose_exchange(std::span<const Index> removed_terms,
                                   std::span<const Index> added_terms) {
  toggled_.assign(removed_terms.begin(), removed_terms.end());
  for (const Index term : added_terms) toggled_.push_back(term);
  unchanged_count_ = gaussian_.size();
  removed_noise_.clear();
  has_appended_ = false;
  double log_odds = 0;
  for (const Index term : toggled_) log_odds += model_.toggle(term);
  if (!model_.satisfies_hierarchy(toggled_)) return -HUGE_VAL;

  for (const Index term : removed_terms) {
    for (const Index j : target_.space.terms[term].parameters) {
      gaussian_.move_to_end(j);
      --unchanged_count_;
    }
  }
  log_odds -= compute_log_evidence(unchanged_count_);
  if (added_terms.empty()) return log_odds;

  for (Index index = unchanged_count_; index < gaussian_.size(); ++index) {
    removed_noise_.emplace_back(gaussian_.parameters()[index], gaussian_.noise()[index]);
  }
  gaussian_.truncate(unchanged_count_);
  for (const Index term : added_terms) {
    for (const Index j : target_.space.terms[term].parameters) append(j);
  }
  has_appended_ = true;
  return log_odds + compute_log_evidence(unchanged_count_);
}

void Surrogate::accept(Random& random) {
  if (!has_appended_) gaussian_.truncate(unchanged_count_);
  for (Index index = unchanged_count_; index < gaussian_.size(); ++index)
    gaussian_.noise()[index] = random.draw_normal();
}

void Surrogate::reject() {
  for (const Index term : toggled_) model_.toggle(term);
  if (!has_appended_) return;
  gaussian_.truncate(unchanged_count_);
  for (const auto& [parameter, noise] : removed_noise_) {
    append(parameter);
    gaussian_.noise()[gaussian_.size() - 1] = noise;
  }
}

double Surrogate::propose_toggle(Index term) {
  const std::span<const Index> single_term(&term, 1);
  return model_.contains(term) ? propose_exchange(single_term, {})
                               : propose_exchange({}, single_term);
}

void Surrogate::apply_pcn_update(double correlation, Random& random) {
  const double innovation_sd = std::sqrt(1 - correlation * correlation);
  for (double& value : gaussian_.noise())
    value = correlation * value + innovation_sd * random.draw_normal();
}

void Surrogate::write_point(Eigen::Ref<Vector> theta) {
  theta.setZero();
  gaussian_.write_point(theta);
}

// The Gaussian's exponent is the quadratic plus the prior's own exponent, taken as 0 at the origin.
double Surrogate::log_likelihood(VectorView theta) {
  target_.update_residuals(gaussian_.parameters(), theta, residuals_);
  double value = gaussian_.compute_exponent();
  for (const Index j : gaussian_.parameters()) {
    const double centre = target_.prior.row(j).centre;
    value += precisions_[j] * (residuals_[j] - centre) * (residuals_[j] + centre) / 2;
  }
  return value;
}

}  // namespace logitcore
