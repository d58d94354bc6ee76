#include <algorithm>
#include <cmath>
#include <iterator>

#include "selection/mode_graph.hpp"

namespace logitcore {
namespace {

struct Jump {
  std::pair<Index, Index> edge;
  Difference difference;
  double rate;  // The probability of an attempt in each iteration.
};

// Each mode has its own quadratic, so a jump is accurate at both ends however far apart they are.
// It toggles the terms and rescales the prior precisions in which the modes differ, and maps the
// coefficients from the Gaussian of one surrogate to that of the other. All other terms stay.
class ModeGraphKernel {
 public:
  ModeGraphKernel(SelectionTarget target, std::span<const Mode> modes,
                  std::span<const QuadraticApproximation> quadratics, std::span<const Jump> jumps,
                  ExecutionContext& context)
      : target_(target), modes_(modes), quadratics_(quadratics), jumps_(jumps), context_(context) {}

  void operator()(Chain& chain) {
    for (const Jump& jump : jumps_) {
      if (chain.random.draw_uniform() >= jump.rate) continue;
      auto [source, destination] = jump.edge;
      if (chain.random.draw_uniform() < 0.5) std::swap(source, destination);
      attempt_jump(chain, jump.difference, source, destination);
    }
  }

 private:
  // The state is the model, the precisions and the Gaussian's noise. The jump in the opposite
  // direction inverts this one, and the noise that is drawn or dropped cancels against its density.
  void attempt_jump(Chain& chain, const Difference& difference, Index source, Index destination) {
    const Mode& source_mode = modes_[source];
    const auto matches_source = [&](Index term) {
      const bool is_included = chain.position[target_.space.terms[term].parameters.front()] != 0;
      return is_included == std::ranges::binary_search(source_mode.terms, term);
    };
    if (!std::ranges::all_of(difference.terms, matches_source)) return;
    surrogate_.set_quadratic(quadratics_[source]);
    surrogate_.load_point(chain.position, chain.random);
    double log_ratio = -compute_log_weight(chain.position);
    surrogate_.get_noise(noise_);

    std::vector<Index> terms;
    std::ranges::set_symmetric_difference(surrogate_.model().terms(), difference.terms,
                                          std::back_inserter(terms));
    for (const Index term : difference.terms) {
      for (const Index j : target_.space.terms[term].parameters)
        noise_[j] = chain.random.draw_normal();
    }
    for (const Index row : difference.rows) {
      const double factor = modes_[destination].precisions[row] / source_mode.precisions[row];
      const double precision = surrogate_.get_precision(row);
      // The ratio of the mixing densities, times the Jacobian.
      const ScalarDensity& density = *target_.prior.row(row).density;
      log_ratio += density.log_mixing_kernel(factor * precision) -
                   density.log_mixing_kernel(precision) + std::log(factor);
      surrogate_.set_precision(row, factor * precision);
      noise_[row] = chain.random.draw_normal();
    }
    surrogate_.set_quadratic(quadratics_[destination]);
    surrogate_.set_model(terms);
    if (!surrogate_.model().satisfies_hierarchy(difference.terms)) return;
    surrogate_.set_noise(noise_);
    surrogate_.write_point(proposal_);
    if (chain.draw_acceptance(log_ratio + compute_log_weight(proposal_)))
      chain.position = proposal_;
  }

  // The log posterior density at the surrogate's point, which is `point`, less its Gaussian's.
  double compute_log_weight(const Vector& point) {
    double log_likelihood = 0;
    target_.compute_log_likelihoods(point, {&log_likelihood, 1}, workspace_, context_);
    return log_likelihood - surrogate_.log_likelihood(point) + surrogate_.compute_log_posterior();
  }

  SelectionTarget target_;
  std::span<const Mode> modes_;
  std::span<const QuadraticApproximation> quadratics_;  // One per mode.
  std::span<const Jump> jumps_;
  ExecutionContext& context_;
  Surrogate surrogate_{target_, quadratics_.front()};
  Vector noise_ = Vector(target_.likelihood.parameter_count());
  Vector proposal_ = Vector(noise_.size());
  Workspace workspace_;
};

}  // namespace

TransitionFactory make_graph_jumps(SelectionTarget target, const ModeGraph& graph, Random& random,
                                   ExecutionContext& context) {
  if (graph.edges.empty()) return {};
  const std::span modes = graph.modes;
  std::vector<QuadraticApproximation> quadratics;
  quadratics.reserve(modes.size());
  for (const Mode& mode : modes)
    quadratics.emplace_back(target, draw_near_mode(mode, random), context);
  std::vector<Jump> jumps;
  const auto [rate_per_odds, min_rate, max_total_rate] = target.options.graph_jumps;
  double total_rate = 0;
  for (const auto& edge : graph.edges) {
    const Mode &first = modes[edge.first], &second = modes[edge.second];
    const double odds = std::exp(-std::abs(first.log_posterior - second.log_posterior));
    jumps.push_back({.edge = edge,
                     .difference = compute_difference(target.prior, first, second),
                     .rate = std::clamp(rate_per_odds * odds, min_rate, 1.0)});
    total_rate += jumps.back().rate;
  }
  for (Jump& jump : jumps) jump.rate *= std::min(1.0, max_total_rate / total_rate);
  return [target, modes, jumps, quadratics = std::move(quadratics)](
             std::span<Chain> chain_batch, ExecutionContext& thread_context) {
    return make_chainwise_transition(
        chain_batch, ModeGraphKernel(target, modes, quadratics, jumps, thread_context));
  };
}

}  // namespace logitcore
