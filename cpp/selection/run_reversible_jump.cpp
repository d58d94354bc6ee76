#include "selection/run_reversible_jump.hpp"

#include "selection/mode_graph.hpp"

namespace logitcore {

std::span<const SelectionEntry* const> get_selection_table() {
  static constexpr std::array table = {&birth_death_entry, &surrogate_transition_entry};
  return table;
}

SamplingResult run_reversible_jump(SelectionTarget target, const Vector& initial_point,
                                   const SamplingOptions& options, Eigen::Ref<Matrix> draws,
                                   ExecutionContext& context) {
  Random shared_random(options.seed, options.chain_count);
  const ModeGraph graph = find_modes(target, initial_point, shared_random, context);
  const TransitionFactory make_jumps = make_graph_jumps(target, graph, shared_random, context);

  // The chains start in different modes and models, so they disagree unless they mix.
  std::vector<Chain> chains;
  chains.reserve(options.chain_count);
  for (Index index = 0; index < options.chain_count; ++index) {
    Random random(options.seed, index);
    Mode start = graph.modes[index % std::ssize(graph.modes)];
    if (index % 2 == 1) start = toggle_uncertain_terms(target, start, random, context);
    Vector position = draw_near_mode(start, random);
    chains.push_back({.random = random, .position = std::move(position), .stats = SamplerStats(1)});
  }

  const auto make_factory =
      options.precision == Precision::mixed ? make_mixed_precision_factory : make_cached_factory;
  const SelectionInput input{.target = target,
                             .options = options,
                             .make_likelihood = make_factory(target.likelihood),
                             .row_precisions = graph.modes.front().precisions,
                             .starts = collect_positions(chains),
                             .random = shared_random};
  const auto& entry = options.sampler == "walk" ? birth_death_entry : surrogate_transition_entry;
  entry.check_applicability(input);
  const auto sampler = entry.make(input, context);
  return {.choice = {.name = entry.name, .reason = ""},
          .acceptance_rates =
              run_chains(*sampler, make_jumps, chains, options.schedule, draws, context)};
}

}  // namespace logitcore
