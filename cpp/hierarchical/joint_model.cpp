#include "hierarchical/joint_model.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "hierarchical/term_columns.hpp"

namespace logitcore::hierarchical {
namespace {

// Each gradient factorises a dense matrix of the border's random effects.
constexpr Index max_border_effect_count = 64;

// Each level's parent level, or nothing if some level of `inner` occurs with two of `outer`.
std::vector<Index> find_parent_levels(const RandomTerm& inner, const RandomTerm& outer) {
  std::vector<Index> parents(inner.level_count, -1);
  for (std::size_t row = 0; row < inner.codes.size(); ++row) {
    const Index previous = std::exchange(parents[inner.codes[row]], outer.codes[row]);
    if (previous >= 0 && previous != outer.codes[row]) return {};
  }
  std::ranges::replace(parents, -1, 0);  // A level without rows can have any parent.
  return parents;
}

}  // namespace

GlmLikelihood replace_first_predictor(const GlmLikelihood& source,
                                      std::span<const DesignMatrix> parts, const double* offset) {
  std::vector<DesignMatrix> designs{DesignMatrix::concatenate(parts)};
  Index count = designs.front().column_count();
  for (Index k = 1; k < source.family().predictor_count(); ++k)
    count += designs.emplace_back(source.design(k)).column_count();
  // Only Newton's method reads the column magnitudes.
  return {std::shared_ptr<const Family>(std::shared_ptr<void>(), &source.family()),
          std::move(designs), Vector::Ones(count), offset};
}

JointModel::JointModel(const GlmLikelihood& fixed_likelihood, const Prior& fixed_prior,
                       std::span<const RandomTerm> terms, CovariancePrior covariance_prior)
    : fixed_likelihood_(fixed_likelihood),
      fixed_prior_(fixed_prior),
      covariance_prior_(covariance_prior) {
  for (const RandomTerm& term : terms) {
    terms_.push_back({.term = &term, .first_covariance_parameter = covariance_parameter_count_});
    covariance_parameter_count_ += count_covariance_parameters(terms_.back().width());
  }
  const std::vector<Index> border_terms = partition_terms(fixed_likelihood.parameter_count());

  std::vector<DesignMatrix> parts;
  Index count = 0;
  const auto append_term = [&](Index index) {
    terms_[index].first_coefficient = count;
    count += terms_[index].effect_count();
    append_term_columns(terms[index], parts);
  };
  const auto append_fixed_effects = [&](Index end) {
    while (std::ssize(fixed_indices_) < end) fixed_indices_.push_back(count++);
  };
  for (const Hierarchy& hierarchy : hierarchies_) std::ranges::for_each(hierarchy, append_term);
  build_sparse_pattern();
  if (!parts.empty())
    sparse_design_ = std::make_unique<DesignMatrix>(DesignMatrix::concatenate(parts));

  const std::size_t sparse_part_count = parts.size();
  append_fixed_effects(parts.emplace_back(fixed_likelihood.design(0)).column_count());
  first_border_effect_ = count - sparse_count();
  std::ranges::for_each(border_terms, append_term);
  append_fixed_effects(fixed_likelihood.parameter_count());
  border_pattern_ = ForestPattern::make_dense(count - sparse_count());
  if (border_terms.empty()) first_border_effect_ = border_count();

  const double* offset = fixed_likelihood.offset();
  likelihood_ =
      std::make_unique<GlmLikelihood>(replace_first_predictor(fixed_likelihood, parts, offset));
  border_likelihood_ = std::make_unique<GlmLikelihood>(replace_first_predictor(
      fixed_likelihood, std::span(parts).subspan(sparse_part_count), offset));
}

// The border takes a small term if it is crossed with the larger ones, or if it has fewer effects
// than there are fixed effects. Either makes the dense treatment the cheaper exact one.
std::vector<Index> JointModel::partition_terms(Index fixed_count) {
  std::vector<Index> order(terms_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index k) { return std::pair(-terms_[k].level_count(), k); });
  std::vector<Index> border_terms;
  Index border_effect_count = 0;
  for (const Index index : order) {
    TermLayout& layout = terms_[index];
    const auto hierarchy = std::ranges::find_if(hierarchies_, [&](const Hierarchy& inner_terms) {
      return !find_parent_levels(*terms_[inner_terms.back()].term, *layout.term).empty();
    });
    const bool is_crossed = !hierarchies_.empty() && hierarchy != hierarchies_.begin();
    layout.is_in_border = (is_crossed || layout.effect_count() <= fixed_count) &&
                          border_effect_count + layout.effect_count() <= max_border_effect_count;
    if (layout.is_in_border) {
      border_terms.push_back(index);
      border_effect_count += layout.effect_count();
    } else if (hierarchy == hierarchies_.end()) {
      hierarchies_.push_back({index});
    } else {
      hierarchy->push_back(index);
    }
  }
  return border_terms;
}

// An effect's parent is its level's next effect, or else the first effect of the parent level.
void JointModel::build_sparse_pattern() {
  std::vector<Index> parents;
  for (const Hierarchy& hierarchy : hierarchies_) {
    for (std::size_t depth = 0; depth < hierarchy.size(); ++depth) {
      const TermLayout& inner = terms_[hierarchy[depth]];
      for (Index j = inner.level_count(); j < inner.effect_count(); ++j)
        parents.push_back(inner.first_coefficient + j);
      if (depth + 1 == hierarchy.size()) {
        parents.insert(parents.end(), inner.level_count(), ForestPattern::no_parent);
        continue;
      }
      const TermLayout& outer = terms_[hierarchy[depth + 1]];
      const std::vector<Index> levels = find_parent_levels(*inner.term, *outer.term);
      for (const Index level : levels) parents.push_back(outer.first_coefficient + level);
    }
  }
  sparse_pattern_ = ForestPattern(parents);
}

}  // namespace logitcore::hierarchical
