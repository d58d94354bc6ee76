#pragma once

#include <memory>
#include <span>
#include <vector>

#include "density/glm_likelihood.hpp"
#include "hierarchical/forest_gaussian.hpp"
#include "hierarchical/term_covariance.hpp"
#include "mixed/random_term.hpp"
#include "priors/prior.hpp"

namespace logitcore::hierarchical {

// `source`, which must outlive the result, with other columns and another offset in its first
// predictor.
GlmLikelihood replace_first_predictor(const GlmLikelihood& source,
                                      std::span<const DesignMatrix> parts, const double* offset);

// The position of a term in a `JointModel`. Its effects are ordered by covariate, then by level.
struct TermLayout {
  const RandomTerm* term;
  Index first_coefficient = 0;
  Index first_covariance_parameter = 0;
  bool is_in_border = false;

  Index level_count() const { return term->level_count; }
  Index width() const { return term->covariates.cols(); }
  Index effect_count() const { return level_count() * width(); }
};

// A generalised linear model whose coefficients are the fixed and the random effects together.
//
// The first coefficients are the sparse effects, whose terms form hierarchies of nested factors.
// The others are the border, which is treated as dense: the fixed slopes, the effects of a few
// small terms, and any cumulative thresholds.
class JointModel {
 public:
  // Indices of terms, each of which is nested in the next.
  using Hierarchy = std::vector<Index>;

  // All arguments but the last must outlive the model.
  JointModel(const GlmLikelihood& fixed_likelihood, const Prior& fixed_prior,
             std::span<const RandomTerm> terms, CovariancePrior covariance_prior);

  const GlmLikelihood& likelihood() const { return *likelihood_; }
  // The same family with only the border's columns.
  const GlmLikelihood& border_likelihood() const { return *border_likelihood_; }
  // Requires a sparse effect.
  const DesignMatrix& sparse_design() const { return *sparse_design_; }
  const GlmLikelihood& fixed_likelihood() const { return fixed_likelihood_; }
  const Prior& fixed_prior() const { return fixed_prior_; }
  const CovariancePrior& covariance_prior() const { return covariance_prior_; }

  // In the caller's order.
  std::span<const TermLayout> terms() const { return terms_; }
  // The sparse pattern omits the coupling between different hierarchies.
  std::span<const Hierarchy> hierarchies() const { return hierarchies_; }
  const ForestPattern& sparse_pattern() const { return sparse_pattern_; }
  const ForestPattern& border_pattern() const { return border_pattern_; }

  Index sparse_count() const { return sparse_pattern_.size(); }
  Index border_count() const { return border_pattern_.size(); }
  Index coefficient_count() const { return sparse_count() + border_count(); }
  Index covariance_parameter_count() const { return covariance_parameter_count_; }
  // The index among the coefficients of each fixed effect.
  std::span<const Index> fixed_indices() const { return fixed_indices_; }
  // The index within the border of its first random effect, or the border's size if it has none.
  Index first_border_effect() const { return first_border_effect_; }

 private:
  // Fills `hierarchies_`, and returns the terms of the border.
  std::vector<Index> partition_terms(Index fixed_count);
  void build_sparse_pattern();

  const GlmLikelihood& fixed_likelihood_;
  const Prior& fixed_prior_;
  CovariancePrior covariance_prior_;
  std::vector<TermLayout> terms_;
  std::vector<Hierarchy> hierarchies_;
  ForestPattern sparse_pattern_, border_pattern_;
  std::vector<Index> fixed_indices_;
  Index covariance_parameter_count_ = 0;
  Index first_border_effect_ = 0;
  std::unique_ptr<DesignMatrix> sparse_design_;
  std::unique_ptr<GlmLikelihood> likelihood_, border_likelihood_;
};

}  // namespace logitcore::hierarchical
