// The models that selection chooses among. A chain's position is its whole state: a term is in the
// model if and only if its parameters are not zero.
#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

#include "density/glm_likelihood.hpp"
#include "priors/linear_prior.hpp"
#include "selection/options.hpp"

namespace logitcore {

inline std::vector<Index> make_index_range(Index first, Index count) {
  std::vector<Index> indices(count);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

// Parameters that are added and removed together.
struct Term {
  std::vector<Index> parameters;
  std::vector<Index> ancestors;  // The terms that it requires.
  double log_odds;
};

// A model's log prior is the sum of its terms' log odds and of the first `size_log_odds`, one per
// term, provided that it holds their ancestors. Parameters listed nowhere stay at zero.
struct ModelSpace {
  std::vector<Index> fixed;  // The parameters of every model.
  std::vector<Term> terms;
  std::vector<double> size_log_odds;

  Index term_count() const { return std::ssize(terms); }
};

// The joint posterior of a model and its coefficients. Row j of the prior is the density of
// parameter j, and is dropped with it; its other entries belong to later parameters of the same
// term, or to its descendants.
struct SelectionTarget {
  const GlmLikelihood& likelihood;
  const LinearPrior& prior;
  const ModelSpace& space;
  const SelectionOptions& options;

  // It reads only the columns whose coefficients are not zero.
  void compute_log_likelihoods(MatrixView thetas, std::span<double> values, Workspace& workspace,
                               ExecutionContext& context) const;
  // The entry of a parameter in its own row.
  double get_diagonal_entry(Index parameter) const;
  // The residual of each row of the prior, at a cost proportional to the model's size.
  void update_residuals(std::span<const Index> parameters, VectorView theta,
                        Vector& residuals) const;
};

// Which terms a model holds.
class Membership {
 public:
  explicit Membership(const ModelSpace& space);

  void read_point(VectorView theta);
  // Sets the model to these terms.
  void assign(std::span<const Index> terms);
  const std::vector<Index>& terms() const { return terms_; }
  bool contains(Index term) const { return is_included_[term] != 0; }
  // Adds or removes a term, and returns the change in the log prior.
  double toggle(Index term);
  // The term's prior log odds if it is excluded, and their negative if it is included.
  double compute_toggle_log_odds(Index term) const;
  bool can_toggle(Index term) const {
    return contains(term) ? !has_any_descendant(term) : has_all_ancestors(term);
  }
  // Whether these terms, in or out, leave no included term without its ancestors.
  bool satisfies_hierarchy(std::span<const Index> terms) const;

  double compute_log_prior() const;
  std::vector<Index> parameters() const;

 private:
  bool has_all_ancestors(Index term) const;
  bool has_any_descendant(Index term) const { return descendant_counts_[term] > 0; }

  const ModelSpace& space_;
  std::vector<std::uint8_t> is_included_;
  std::vector<Index> descendant_counts_;  // How many are in the model.
  std::vector<Index> first_parameters_;
  std::vector<Index> terms_;
};

}  // namespace logitcore
