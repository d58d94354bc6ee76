#include "mcmc/tail_jump_kernel.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <utility>
#include <vector>

#include "density/posterior.hpp"
#include "linalg/cholesky.hpp"
#include "mcmc/mode_jump_kernel.hpp"
#include "mcmc/scale_moves.hpp"
#include "optimize/newton.hpp"

namespace logitcore {
namespace {

struct Tail {
  const LinearPrior::Row* row;
  Vector direction;  // Changes the row's residual by 1.
};

// Each row's direction is that of the other parameters' conditional mean, under the data's Gaussian
// times the other rows' priors. The Gaussian is taken under a very wide prior, where the rows of a
// separated level have no weight, so that a long jump leaves the other predictors unchanged.
std::vector<Tail> find_tails(const LogDensity& likelihood, const LinearPrior& prior,
                             const Vector& mode, double max_relative_scale,
                             ExecutionContext& context) {
  constexpr double vague_sd = 1000;
  const LinearPrior vague = make_vague_prior(mode.size(), vague_sd);
  Matrix precision = maximize(Posterior(likelihood, vague), mode, context).information.matrix();
  const Vector precisions = prior.compute_mean_precisions(mode);
  Vector unused_shift = Vector::Zero(mode.size());
  prior.add_gaussian(precisions, precision, unused_shift);
  const Cholesky factor(std::move(precision));

  std::vector<Tail> tails;
  for (Index index = 0; index < prior.row_count(); ++index) {
    const LinearPrior::Row& row = prior.row(index);
    if (row.is_normal()) continue;
    const Vector normal = get_row_coefficients(row, mode.size());
    Vector direction = factor.solve(normal);
    const double variance = normal.dot(direction);
    direction /= variance;
    if (1 / variance - precisions[index] < max_relative_scale * max_relative_scale)
      tails.push_back({.row = &row, .direction = std::move(direction)});
  }
  return tails;
}

// Returns a change and its log proposal ratio. An independent Cauchy proposal suits a tail that the
// data leave unchanged. A random factor suits one that they shift, as under separation.
std::pair<double, double> draw_residual_change(double residual, bool is_independent,
                                               Random& random) {
  if (is_independent) {
    const double proposal = std::tan(std::numbers::pi * (random.draw_uniform() - 0.5));
    return {proposal - residual, std::log((1 + proposal * proposal) / (1 + residual * residual))};
  }
  const auto [factor, log_jacobian] = draw_scale_proposal(1, random);
  return {(factor - 1) * residual, log_jacobian};
}

// Both proposals for each of `row_count` consecutive tails.
std::unique_ptr<Transition> make_tail_jumps(const LogDensity& density,
                                            const std::vector<Tail>& tails, Index row_count,
                                            std::span<Chain> chain_batch,
                                            ExecutionContext& context) {
  auto update = [&density, &tails, &context, row_count, trial = Vector(),
                 workspace = Workspace()](Chain& chain) mutable {
    double value = 0, trial_value = 0;
    density.evaluate(chain.position, {&value, 1}, workspace, context);
    const Index first = draw_index(std::ssize(tails), chain.random);
    const bool is_reversed = draw_sweep_reversal(chain.random);
    for (Index k = 0; k < 2 * row_count; ++k) {
      const Index index = is_reversed ? 2 * row_count - 1 - k : k;
      const Tail& tail = tails[(first + index / 2) % std::ssize(tails)];
      const auto [change, log_proposal_ratio] = draw_residual_change(
          tail.row->compute_residual(chain.position.data()), index % 2 == 0, chain.random);
      trial = chain.position + change * tail.direction;
      density.evaluate(trial, {&trial_value, 1}, workspace, context);
      if (!chain.draw_acceptance(trial_value - value + log_proposal_ratio)) continue;
      chain.position = trial;
      value = trial_value;
    }
  };
  return make_chainwise_transition(chain_batch, std::move(update));
}

}  // namespace

TransitionFactory find_tail_jumps(const McmcInput& input, const LogDensity& density,
                                  ExecutionContext& context) {
  const TailJumpOptions& options = input.options.tail_jumps;
  const auto [likelihood, prior] = split_posterior(input.density);
  if (prior == nullptr || !prior->has_heavy_tails()) return {};
  auto tails = find_tails(*likelihood, *prior, input.mode, options.max_relative_scale, context);
  const Index row_count = std::min(std::ssize(tails), options.max_rows_per_iteration);
  if (row_count == 0) return {};
  return std::bind_front(make_tail_jumps, std::cref(density), std::move(tails), row_count);
}

}  // namespace logitcore
