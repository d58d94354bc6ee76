#include "mcmc/scale_moves.hpp"

#include <array>
#include <cmath>

namespace logitcore {
namespace {

constexpr double log_factor_sd = 1.5;
constexpr double sign_change_probability = 0.2;

void scale_jointly(const LogDensity& density, Chain& chain, Workspace& workspace,
                   ExecutionContext& context) {
  const auto [factor, log_jacobian] = draw_scale_proposal(chain.position.size(), chain.random);
  const Matrix points = chain.position * Eigen::RowVector2d(1, factor);
  std::array<double, 2> values{};
  density.evaluate(points, values, workspace, context);
  if (chain.draw_acceptance(values[1] - values[0] + log_jacobian)) chain.position = points.col(1);
}

void scale_componentwise(IncrementalDensity& density, Chain& chain, bool is_reversed) {
  const Index size = chain.position.size();
  for (Index k = 0; k < size; ++k) {
    const Index j = is_reversed ? size - 1 - k : k;
    const double log_factor = log_factor_sd * chain.random.draw_normal();
    const double sign = chain.random.draw_uniform() < sign_change_probability ? -1 : 1;
    const double step = chain.position[j] * (sign * std::exp(log_factor) - 1);
    density.try_move(j, step, -chain.random.draw_exponential() - log_factor);
  }
}

}  // namespace

// Half of the proposals suit a heavy tail, and half a Gaussian of this dimension.
ScaleProposal draw_scale_proposal(Index parameter_count, Random& random) {
  const auto size = static_cast<double>(parameter_count);
  const double sd = random.draw_uniform() < 0.5 ? log_factor_sd : 1 / std::sqrt(size);
  const double log_factor = sd * random.draw_normal();
  return {.factor = std::exp(log_factor), .log_jacobian = size * log_factor};
}

std::unique_ptr<Transition> make_scale_moves(const LogDensity& density,
                                             std::span<Chain> chain_batch,
                                             ExecutionContext& context) {
  auto update = [&density, &context, workspace = Workspace(),
                 make_incremental =
                     density.make_incremental_factory(Precision::full)](Chain& chain) mutable {
    const bool is_reversed = draw_sweep_reversal(chain.random);
    if (!is_reversed) scale_jointly(density, chain, workspace, context);
    scale_componentwise(*make_incremental(chain.position, context), chain, is_reversed);
    if (is_reversed) scale_jointly(density, chain, workspace, context);
  };
  return make_chainwise_transition(chain_batch, std::move(update));
}

}  // namespace logitcore
