#include "selection/model_space.hpp"

#include <algorithm>

namespace logitcore {

void SelectionTarget::compute_log_likelihoods(MatrixView thetas, std::span<double> values,
                                              Workspace& workspace,
                                              ExecutionContext& context) const {
  const Submodel model = likelihood.drop_zero_parameters(thetas);
  model.likelihood.evaluate(model.thetas, values, workspace, context);
}

double SelectionTarget::get_diagonal_entry(Index parameter) const {
  return std::ranges::find(prior.get_entries(parameter), parameter, &LinearPrior::Entry::row)
      ->value;
}

void SelectionTarget::update_residuals(std::span<const Index> parameters, VectorView theta,
                                       Vector& residuals) const {
  for (const Index j : parameters) residuals[j] = -prior.row(j).centre;
  for (const Index j : parameters) {
    for (const auto& entry : prior.get_entries(j)) residuals[entry.row] += entry.value * theta[j];
  }
}

Membership::Membership(const ModelSpace& space)
    : space_(space), is_included_(space.term_count()), descendant_counts_(space.term_count()) {
  for (const Term& term : space.terms) first_parameters_.push_back(term.parameters.front());
}

void Membership::read_point(VectorView theta) {
  for (Index term = 0; term < std::ssize(is_included_); ++term) {
    if (contains(term) != (theta[first_parameters_[term]] != 0)) toggle(term);
  }
}

void Membership::assign(std::span<const Index> terms) {
  while (!terms_.empty()) toggle(terms_.back());
  for (const Index term : terms) toggle(term);
}

double Membership::toggle(Index term) {
  const double log_odds = compute_toggle_log_odds(term);
  const bool is_removal = contains(term);
  if (is_removal) {
    *std::ranges::find(terms_.rbegin(), terms_.rend(), term) = terms_.back();
    terms_.pop_back();
  } else {
    terms_.push_back(term);
  }
  is_included_[term] = is_removal ? 0 : 1;
  for (const Index ancestor : space_.terms[term].ancestors)
    descendant_counts_[ancestor] += is_removal ? -1 : 1;
  return log_odds;
}

double Membership::compute_toggle_log_odds(Index term) const {
  const double term_log_odds = space_.terms[term].log_odds;
  return contains(term) ? -term_log_odds - space_.size_log_odds[terms_.size() - 1]
                        : term_log_odds + space_.size_log_odds[terms_.size()];
}

bool Membership::has_all_ancestors(Index term) const {
  return std::ranges::all_of(space_.terms[term].ancestors,
                             [&](Index other) { return contains(other); });
}

bool Membership::satisfies_hierarchy(std::span<const Index> terms) const {
  return std::ranges::all_of(terms, [&](Index term) {
    return contains(term) ? has_all_ancestors(term) : !has_any_descendant(term);
  });
}

double Membership::compute_log_prior() const {
  double sum = 0;
  for (Index k = 0; k < std::ssize(terms_); ++k) {
    sum += space_.terms[terms_[k]].log_odds + space_.size_log_odds[k];
  }
  return sum;
}

std::vector<Index> Membership::parameters() const {
  std::vector<Index> result = space_.fixed;
  for (const Index term : terms_) {
    const auto& term_parameters = space_.terms[term].parameters;
    result.insert(result.end(), term_parameters.begin(), term_parameters.end());
  }
  return result;
}

}  // namespace logitcore
