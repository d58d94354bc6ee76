#include "selection/mode_graph.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "selection/collinear_groups.hpp"

namespace logitcore {
namespace {

constexpr int max_em_iterations = 30;
constexpr double em_tolerance = 0.02;
// The prior sd of a released standardised coefficient, before the EM iterations.
constexpr double released_sd = 100;
// The quadratic can understate a distant effect, so released rows get a wider prior than EM's.
constexpr double released_precision_factor = 0.5;
constexpr Index no_term = -1;
constexpr Index no_parent = -1;

struct Perturbation {
  std::vector<Index> removed;   // Terms to remove, with their descendants.
  std::vector<Index> centred;   // Parameters that move to the centre of their priors.
  std::vector<Index> released;  // Parameters that are added, and move to their estimates.
};

bool contains(std::span<const Index> indices, Index index) {
  return std::ranges::find(indices, index) != indices.end();
}

// Finds the modes that a low-probability barrier separates from `origin`, and that local
// optimisation reaches after one perturbation of it: a term is added with its ancestors, a
// coefficient moves to the tail of a Student t prior, or one of `groups` is added or replaces its
// included members.
//
// Perturbations are optimised under the quadratic at the origin, without reading the rows. Only
// those that do not return to the origin are fitted by Newton's method.
class AdjacentModeSearch {
 public:
  AdjacentModeSearch(SelectionTarget target, const Mode& origin, Random& random,
                     ExecutionContext& context)
      : target_(target),
        options_(target.options.search),
        origin_(origin),
        random_(random),
        context_(context),
        quadratic_(target, draw_near_mode(origin, random), context),
        surrogate_(target, quadratic_),
        term_by_parameter_(origin.point.size(), no_term),
        toggle_log_odds_(target.space.term_count()),
        current_(origin),
        point_(origin.point),
        residuals_(origin.point.size()) {
    load_configuration(surrogate_, origin);
    for (Index term = 0; term < target.space.term_count(); ++term) {
      for (const Index j : target.space.terms[term].parameters) term_by_parameter_[j] = term;
      toggle_log_odds_[term] = surrogate_.propose_toggle(term);
      surrogate_.reject();
    }
  }

  std::vector<Mode> run(std::span<const ParameterGroup> groups) && {
    for (Index j = 0; j < origin_.point.size(); ++j) {
      if (is_excluded(j)) continue;
      if (!target_.prior.row(j).is_normal() || has_missing_ancestors(j)) {
        try_perturbation({.removed = {}, .centred = {}, .released = {j}});
      }
    }
    for (const ParameterGroup& group : groups) try_group(group);
    return std::move(modes_);
  }

 private:
  bool is_in_origin(Index j) const { return std::ranges::binary_search(origin_.parameters, j); }
  bool is_excluded(Index j) const { return term_by_parameter_[j] == no_term && !is_in_origin(j); }
  bool is_in_tail(Index j) const { return origin_.precisions[j] < 1; }
  bool has_missing_ancestors(Index j) const {
    return !is_in_origin(j) && std::isinf(toggle_log_odds_[term_by_parameter_[j]]);
  }

  // The group may complement those of its members that the origin uses, or replace them.
  void try_group(const ParameterGroup& group) {
    Perturbation addition, exchange;
    for (const Index j : group) {
      if (is_excluded(j)) continue;
      addition.released.push_back(j);
      const Index term = term_by_parameter_[j];
      if (is_in_tail(j)) {
        exchange.centred.push_back(j);
      } else if (term != no_term && is_in_origin(j) &&
                 toggle_log_odds_[term] < -options_.min_barrier) {
        exchange.removed.push_back(term);
      } else {
        exchange.released.push_back(j);
      }
    }
    try_perturbation(addition);
    if (options_.exchanges_groups && !exchange.released.empty() &&
        exchange.released != addition.released) {
      try_perturbation(exchange);
    }
  }

  void try_perturbation(const Perturbation& perturbation) {
    context_.throw_if_cancelled();
    apply_perturbation(perturbation);
    update_precisions(perturbation.released);
    revert_weak_toggles();
    if (compute_current_difference().is_empty()) return;
    update_precisions(perturbation.released);

    Difference difference = compute_current_difference();
    if (difference.is_empty() || std::ranges::count(fitted_, difference) > 0) return;
    fitted_.push_back(std::move(difference));
    surrogate_.set_model(current_.terms);
    surrogate_.write_point(point_);
    modes_.push_back(fit_mode(target_, surrogate_.model(), point_, context_));
  }

  void apply_perturbation(const Perturbation& perturbation) {
    for (Index row = 0; target_.prior.has_heavy_tails() && row < point_.size(); ++row) {
      if (current_.precisions[row] != origin_.precisions[row])
        set_precision(row, origin_.precisions[row]);
    }
    std::vector<Index> terms = origin_.terms;
    for (const Index removed : perturbation.removed) {
      std::erase_if(terms, [&](Index term) {
        return term == removed || contains(target_.space.terms[term].ancestors, removed);
      });
    }
    for (const Index j : perturbation.centred) {
      set_precision(j, target_.prior.row(j).compute_mean_precision(0));
    }
    for (const Index j : perturbation.released) {
      if (!target_.prior.row(j).is_normal()) {
        set_precision(j, std::min(1.0, std::pow(released_sd * target_.get_diagonal_entry(j), -2)));
      }
      const Index term = term_by_parameter_[j];
      if (term == no_term) continue;
      const auto& ancestors = target_.space.terms[term].ancestors;
      terms.insert(terms.end(), ancestors.begin(), ancestors.end());
      terms.push_back(term);
    }
    std::ranges::sort(terms);
    terms.erase(std::ranges::unique(terms).begin(), terms.end());
    surrogate_.set_model(terms);
  }

  // Expectation-maximisation, to the nearest mode of the coefficients in the surrogate's model.
  void update_precisions(std::span<const Index> released) {
    if (!target_.prior.has_heavy_tails()) return;
    const std::vector<Index> terms = surrogate_.model().terms();
    const std::vector<Index> parameters = surrogate_.model().parameters();
    surrogate_.set_model(terms);
    bool has_converged = false;
    for (int iteration = 0; iteration < max_em_iterations && !has_converged; ++iteration) {
      surrogate_.write_point(point_);
      target_.update_residuals(parameters, point_, residuals_);
      has_converged = true;
      for (const Index j : parameters) {
        const double factor = contains(released, j) ? released_precision_factor : 1;
        const double precision =
            target_.prior.row(j).compute_mean_precision(residuals_[j] / std::sqrt(factor));
        if (std::abs(precision / current_.precisions[j] - 1) > em_tolerance) has_converged = false;
        set_precision(j, precision);
      }
      surrogate_.set_model(terms);
    }
  }

  // Undoes each difference from the origin's model whose log odds are above -`min_barrier`.
  void revert_weak_toggles() {
    std::vector<Index> terms;
    do {
      terms.clear();
      read_terms();
      std::ranges::set_symmetric_difference(current_.terms, origin_.terms,
                                            std::back_inserter(terms));
    } while (toggle_greedily(surrogate_, terms, -options_.min_barrier, 1, random_, context_) > 0);
  }

  // The precisions of absent parameters are ignored.
  Difference compute_current_difference() {
    read_terms();
    Difference difference = compute_difference(target_.prior, origin_, current_);
    std::erase_if(difference.rows, [&](Index j) {
      return term_by_parameter_[j] != no_term &&
             !surrogate_.model().contains(term_by_parameter_[j]);
    });
    return difference;
  }

  void read_terms() {
    current_.terms = surrogate_.model().terms();
    std::ranges::sort(current_.terms);
  }

  void set_precision(Index row, double precision) {
    current_.precisions[row] = precision;
    surrogate_.set_precision(row, precision);
  }

  SelectionTarget target_;
  const ModeSearchOptions& options_;
  const Mode& origin_;
  Random& random_;
  ExecutionContext& context_;
  QuadraticApproximation quadratic_;
  Surrogate surrogate_;
  std::vector<Index> term_by_parameter_;
  Vector toggle_log_odds_;  // At the origin.
  Configuration current_;   // The surrogate's.
  Vector point_;
  Vector residuals_;
  std::vector<Difference> fitted_;
  std::vector<Mode> modes_;
};

// An approximate draw from the prior, with a limit on the model's size.
Membership draw_model(const ModelSpace& space, Index max_term_count, Random& random) {
  Membership model(space);
  const double size_limit_factor = std::min(
      1.0, 2.0 * static_cast<double>(max_term_count) / static_cast<double>(space.term_count()));
  for (Index term = 0; term < space.term_count(); ++term) {
    const double probability = 1 / (1 + std::exp(-model.compute_toggle_log_odds(term)));
    if (model.can_toggle(term) &&
        random.draw_uniform() < std::min(probability, size_limit_factor / 2)) {
      model.toggle(term);
    }
  }
  return model;
}

// A best-first search, in which to expand a mode is to add its adjacent modes.
class ModeSearch {
 public:
  ModeSearch(SelectionTarget target, const Vector& initial_point, Random& random,
             ExecutionContext& context)
      : target_(target),
        options_(target.options.search),
        initial_point_(initial_point),
        random_(random),
        context_(context),
        groups_(find_collinear_groups(target.likelihood, initial_point, options_.max_group_size,
                                      context)) {}

  void add_start(const Membership& model) {
    Mode start = fit_mode(target_, model, initial_point_, context_);
    add_mode(optimize_terms(target_, std::move(start), random_, context_), no_parent);
  }

  void expand_modes() {
    const Index start_count = std::min(std::ssize(nodes_), options_.max_expansion_count);
    for (Index node = 0; node < start_count; ++node) expand_mode(node);
    Index secondary_count = 0;
    for (Index count = 0; count < options_.max_expansion_count; ++count) {
      const std::vector<Index> ranked = rank_nodes();
      const auto next =
          std::ranges::find(ranked, false, [&](Index node) { return nodes_[node].is_expanded; });
      if (next == ranked.end()) break;
      if (*next != best_ && ++secondary_count > options_.max_secondary_expansion_count) break;
      expand_mode(*next);
    }
  }

  // A mode is connected to its parent or, if that is negligible, to the best mode.
  ModeGraph build_graph() && {
    const std::vector<Index> ranked = rank_nodes();
    ModeGraph graph;
    for (Index rank = 0; rank < std::ssize(ranked); ++rank) {
      Node& node = nodes_[ranked[rank]];
      const auto parent = std::ranges::find(ranked, node.parent);
      const Index parent_rank = parent == ranked.end() ? 0 : parent - ranked.begin();
      const std::pair<Index, Index> edge = std::minmax(rank, parent_rank);
      if (rank != parent_rank && std::ranges::count(graph.edges, edge) == 0) {
        graph.edges.push_back(edge);
      }
      graph.modes.push_back(std::move(node.mode));
    }
    return graph;
  }

 private:
  struct Node {
    Mode mode;
    Index parent;
    Difference difference;  // From the parent.
    bool is_expanded = false;
  };

  double get_best_log_posterior() const { return nodes_[best_].mode.log_posterior; }
  bool is_negligible(const Mode& mode) const {
    return mode.log_posterior < get_best_log_posterior() - options_.max_log_odds;
  }

  // The nodes that are not negligible, the most probable first.
  std::vector<Index> rank_nodes() const {
    std::vector<Index> ranked = make_index_range(0, std::ssize(nodes_));
    std::erase_if(ranked, [&](Index node) { return is_negligible(nodes_[node].mode); });
    std::ranges::sort(
        ranked, {}, [&](Index node) { return std::pair(-nodes_[node].mode.log_posterior, node); });
    ranked.resize(std::min(std::ssize(ranked), options_.max_mode_count));
    return ranked;
  }

  void expand_mode(Index node) {
    nodes_[node].is_expanded = true;
    auto modes = AdjacentModeSearch(target_, nodes_[node].mode, random_, context_).run(groups_);
    for (Mode& mode : modes) {
      if (!is_negligible(mode)) add_mode(std::move(mode), node);
    }
  }

  // A jump applies whatever the other terms are, so its combinations with others need no nodes.
  bool has_edge_for(const Difference& difference) const {
    return std::ranges::any_of(nodes_, [&](const Node& node) {
      return node.parent != no_parent && node.difference == difference &&
             !is_negligible(node.mode) && !is_negligible(nodes_[node.parent].mode);
    });
  }

  void add_mode(Mode mode, Index parent) {
    const auto compare_with = [&](const Node& node) {
      return compute_difference(target_.prior, node.mode, mode);
    };
    if (std::ranges::any_of(nodes_, &Difference::is_empty, compare_with)) return;
    Difference difference = parent == no_parent ? Difference{} : compare_with(nodes_[parent]);
    if (nodes_.empty() || mode.log_posterior > get_best_log_posterior()) {
      best_ = std::ssize(nodes_);
    } else if (has_edge_for(difference)) {
      return;
    }
    nodes_.push_back(
        {.mode = std::move(mode), .parent = parent, .difference = std::move(difference)});
  }

  SelectionTarget target_;
  const ModeSearchOptions& options_;
  const Vector& initial_point_;
  Random& random_;
  ExecutionContext& context_;
  std::vector<ParameterGroup> groups_;
  std::vector<Node> nodes_;
  Index best_ = 0;
};

}  // namespace

ModeGraph find_modes(SelectionTarget target, const Vector& initial_point, Random& random,
                     ExecutionContext& context) {
  const ModeSearchOptions& options = target.options.search;
  ModeSearch search(target, initial_point, random, context);
  for (Index start = 0; start < options.random_start_count; ++start) {
    search.add_start(draw_model(target.space, options.max_drawn_term_count, random));
  }
  // Backward elimination keeps a group of any size that matters only as a whole.
  if (initial_point.size() <= options.max_full_model_size) {
    Membership full(target.space);
    full.assign(make_index_range(0, target.space.term_count()));
    search.add_start(full);
  }
  search.expand_modes();
  return std::move(search).build_graph();
}

}  // namespace logitcore
