#include "mcmc/run_mcmc.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "density/row_segments.hpp"
#include "mcmc/mode_jump_kernel.hpp"
#include "mcmc/tail_jump_kernel.hpp"

namespace logitcore {
namespace {

constexpr std::array mcmc_table = {
    &auto_entry, &componentwise_entry, &random_walk_entry, &gibbs_entry,
    &hmc_entry,  &independence_entry,  &slice_entry,       &subsampling_entry,
};

const McmcEntry& find_entry(const std::string& name) {
  for (const McmcEntry* entry : mcmc_table) {
    if (entry->name == name) return *entry;
  }
  throw std::invalid_argument("unknown sampler " + name);
}

// A skewed posterior can decrease so steeply on one side that no step would be accepted there. So
// the deviation is halved until the decrease in log density exceeds the Gaussian's by at most
// a margin. That margin is limited, as a single one of many parameters could account for all of it.
Vector draw_initial_point(const McmcInput& input, const LogDensity& density, Random& random,
                          ExecutionContext& context) {
  const auto [dispersion, max_halvings, is_halved] = input.options.initialization;
  const auto evaluate = [&](const Vector& point) {
    return evaluate_in_parallel(density, point, context)[0];
  };
  Vector deviation(input.mode.size());
  for (double& value : deviation) value = dispersion * random.draw_normal();
  constexpr double max_margin = 10;
  double gaussian_decrease = deviation.squaredNorm() / 2;
  const double threshold = evaluate(input.mode) - std::min(gaussian_decrease, max_margin);
  input.precision_factor.solve_upper(deviation);
  for (int halvings = 0; halvings < max_halvings; ++halvings, deviation /= 2) {
    if (!is_halved || evaluate(input.mode + deviation) >= threshold - gaussian_decrease)
      return input.mode + deviation;
    gaussian_decrease /= 4;
  }
  return input.mode;
}

}  // namespace

std::span<const McmcEntry* const> get_mcmc_table() { return mcmc_table; }

SamplingResult run_mcmc(const LogDensity& density, const Vector& mode, const Matrix& precision,
                        const SamplingOptions& options, Eigen::Ref<Matrix> draws,
                        std::span<Index> divergences, ExecutionContext& context) {
  const McmcEntry& entry = find_entry(options.sampler);
  const DensityTraits traits = density.traits();
  const Cholesky factor(precision);
  const auto jump_kernel = ModeJumpKernel::find(density, mode, options.mode_jumps, context);
  const McmcInput input{.density = density,
                        .mode = mode,
                        .precision = precision,
                        .precision_factor = factor,
                        .is_multimodal = jump_kernel.has_value(),
                        .options = options};
  entry.check_applicability(input);

  const auto sampler = entry.make(input, context);
  const LogDensity* surrogate = sampler->get_surrogate();
  std::vector<Chain> chains;
  for (Index index = 0; index < options.chain_count; ++index) {
    Random random(options.seed, index);
    Vector start =
        draw_initial_point(input, surrogate != nullptr ? *surrogate : density, random, context);
    chains.push_back(
        {.random = random, .position = std::move(start), .stats = SamplerStats(mode.size())});
  }
  TransitionFactory make_mode_jumps, make_tail_jumps;
  if (jump_kernel)
    make_mode_jumps = std::bind_front(&ModeJumpKernel::make_transition, &*jump_kernel);
  // A sampler with a surrogate makes its own tail jumps, on the surrogate.
  if (surrogate == nullptr) make_tail_jumps = find_tail_jumps(input, density, context);
  const TransitionFactory make_jumps = compose_factories({make_mode_jumps, make_tail_jumps});
  const Vector rates =
      run_chains(*sampler, make_jumps, chains, options.schedule, draws, context, divergences,
                 count_row_segments(traits.row_count, traits.gradient_cost) > 1);
  return {.choice = sampler->get_choice().value_or(SamplerChoice{.name = entry.name, .reason = ""}),
          .acceptance_rates = rates};
}

}  // namespace logitcore
