#include "mcmc/run_chains.hpp"

#include <algorithm>

#include "base/parallel.hpp"

namespace logitcore {
namespace {

// The progress counter is shared, so a fast sampler must not touch it in every iteration.
constexpr Index iterations_per_report = 16;

void run_chain_batch(const Sampler& sampler, const TransitionFactory& make_jumps,
                     std::span<Chain> shared_chains, Index iterations, Index thin,
                     Eigen::Ref<Matrix> draws, std::span<Index> divergences,
                     ExecutionContext& context) {
  // Copies made on this thread share no cache line with another thread's chains.
  std::vector<Chain> chain_batch(shared_chains.begin(), shared_chains.end());
  std::vector<std::unique_ptr<Transition>> parts;
  parts.push_back(sampler.make_transition(chain_batch, context));
  if (make_jumps) parts.push_back(make_jumps(chain_batch, context));
  const auto transition = compose_transitions(std::move(parts), chain_batch);
  const Index draw_count = draws.cols() / std::ssize(chain_batch);
  for (Index iteration = 1, stored_count = 0; iteration <= iterations; ++iteration) {
    context.throw_if_cancelled();
    transition->step();
    // Each chain counts the divergences that are not yet assigned to a draw.
    for (Index c = 0; !divergences.empty() && c < std::ssize(chain_batch); ++c) {
      if (Index& count = chain_batch[c].stats.divergence_count; count > 0)
        divergences[c * draw_count + std::min(stored_count, draw_count - 1)] +=
            std::exchange(count, 0);
    }
    if (stored_count < draw_count && iteration == (stored_count + 1) * thin) {
      for (Index c = 0; c < std::ssize(chain_batch); ++c)
        draws.col(c * draw_count + stored_count) = chain_batch[c].position.head(draws.rows());
      ++stored_count;
    }
    if (iteration % iterations_per_report == 0)
      context.add_progress(iterations_per_report * std::ssize(chain_batch));
  }
  context.add_progress(iterations % iterations_per_report * std::ssize(chain_batch));
  std::ranges::copy(chain_batch, shared_chains.begin());
}

// Runs every chain, storing each `thin`-th position until `draws` is full.
SamplerStats run_iterations(const Sampler& sampler, const TransitionFactory& make_jumps,
                            std::span<Chain> chains, Index iterations, Index thin,
                            Eigen::Ref<Matrix> draws, ExecutionContext& context,
                            bool has_parallel_passes, std::span<Index> divergences = {}) {
  SamplerStats total(std::ssize(chains.front().stats.accepted_counts));
  if (iterations == 0) return total;
  for (Chain& chain : chains) chain.stats = total;

  const Index count = std::ssize(chains);
  const Index draw_count = draws.cols() / count;
  const Index min_batch_count = (count + sampler.max_batch_size() - 1) / sampler.max_batch_size();
  const Index batch_count =
      std::min(count, std::max<Index>(min_batch_count, get_available_thread_count(context)));
  const auto run_batch = [&](Index batch_index, ExecutionContext& team) {
    const Index first = count * batch_index / batch_count;
    const Index size = count * (batch_index + 1) / batch_count - first;
    run_chain_batch(sampler, make_jumps, chains.subspan(first, size), iterations, thin,
                    draws.middleCols(first * draw_count, size * draw_count),
                    divergences.subspan(divergences.empty() ? 0 : first * draw_count), team);
  };
  if (has_parallel_passes) {
    parallel_for_with_teams(context, batch_count, run_batch);
  } else {
    parallel_for(context, batch_count, [&](Index batch_index) { run_batch(batch_index, context); });
  }

  for (const Chain& chain : chains) total += chain.stats;
  return total;
}

}  // namespace

Vector run_chains(Sampler& sampler, const TransitionFactory& make_jumps, std::vector<Chain>& chains,
                  Schedule schedule, Eigen::Ref<Matrix> draws, ExecutionContext& context,
                  std::span<Index> divergences, bool has_parallel_passes) {
  Index remaining = schedule.burn;
  while (const Index length = remaining > 0 ? sampler.start_window(remaining) : 0) {
    Matrix window_draws(draws.rows(), length * std::ssize(chains));
    const auto stats = run_iterations(sampler, make_jumps, chains, length, 1, window_draws, context,
                                      has_parallel_passes);
    sampler.adapt({.draws = window_draws, .chain_count = std::ssize(chains), .stats = stats},
                  context);
    remaining -= length;
  }
  run_iterations(sampler, make_jumps, chains, remaining, 1, draws.leftCols(0), context,
                 has_parallel_passes);
  return run_iterations(sampler, make_jumps, chains, schedule.iterations - schedule.burn,
                        schedule.thin, draws, context, has_parallel_passes, divergences)
      .compute_acceptance_rates();
}

}  // namespace logitcore
