// Exact sampling that reads a few rows per draw. See docs/subsampling.md.
//
// A kernel that is reversible for the surrogate posterior proposes each move. The move is accepted
// by the ratio of two unbiased estimates of the likelihood over the surrogate, of which the current
// point's is kept: a pseudo-marginal chain.
#include "mcmc/subsampling_sampler.hpp"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "density/posterior.hpp"
#include "mcmc/subsampling_plan.hpp"
#include "mcmc/tail_jump_kernel.hpp"
#include "priors/linear_prior.hpp"
#include "subsampling/weight_estimator.hpp"

namespace logitcore {
namespace {

// The surrogate's kernel tunes itself without corrections. At most this many iterations of the
// burn-in are reserved for the chain to move from the surrogate's distribution to the posterior.
constexpr Index max_corrected_burn_in = 25;
// Far from the centre a weight can be so large that no move is accepted, so a chain that has had no
// adaptation window first takes this many uncorrected steps.
constexpr Index initial_step_count = 10;

std::vector<Chain> fork_chains(std::span<Chain> chains) {
  std::vector<Chain> forks;
  for (Chain& chain : chains) {
    const auto seed = static_cast<std::uint64_t>(chain.random.draw_uniform() * 0x1p52);
    forks.push_back({.random = Random(seed, 0), .position = chain.position, .stats = chain.stats});
  }
  return forks;
}

class CorrectedTransition final : public Transition {
 public:
  CorrectedTransition(const TransitionFactory& make_proposer, const SubsamplingPlan& plan,
                      Index step_count, bool is_warm, std::span<Chain> chain_batch,
                      ExecutionContext& context)
      : chains_(chain_batch),
        proposals_(fork_chains(chain_batch)),
        proposer_(make_proposer(proposals_, context)),
        step_count_(step_count),
        estimator_(*plan.control_variates, plan.max_drawn_count, context),
        log_weights_(chain_batch.size()) {
    for (Index k = 0; !is_warm && k < initial_step_count; ++k) proposer_->step();
    for (Index c = 0; c < std::ssize(chains_); ++c) {
      chains_[c].position = proposals_[c].position;
      proposals_[c].stats.divergence_count = 0;
      log_weights_[c] = estimator_.draw_current_log_weight(chains_[c].position, chains_[c].random);
    }
  }

  void step() override {
    for (Index k = 0; k < step_count_; ++k) proposer_->step();
    for (Index c = 0; c < std::ssize(chains_); ++c) {
      Chain& chain = chains_[c];
      Chain& proposal = proposals_[c];
      chain.stats.divergence_count += std::exchange(proposal.stats.divergence_count, 0);
      if (proposal.position == chain.position) {
        chain.stats.record_proposal(false);
        continue;
      }
      const double log_weight = estimator_.draw_log_weight(proposal.position, chain.random);
      if (chain.accept_or_reject(log_weight - log_weights_[c])) {
        chain.position = proposal.position;
        log_weights_[c] = log_weight;
      } else {
        reset_proposal(c);
      }
    }
  }

  void refresh_cache(Index c) override {
    reset_proposal(c);
    log_weights_[c] = estimator_.draw_current_log_weight(chains_[c].position, chains_[c].random);
  }

 private:
  void reset_proposal(Index c) {
    proposals_[c].position = chains_[c].position;
    proposer_->refresh_cache(c);
  }

  std::span<Chain> chains_;
  std::vector<Chain> proposals_;
  std::unique_ptr<Transition> proposer_;
  Index step_count_;  // Of the proposer, per correction.
  WeightEstimator estimator_;
  std::vector<double> log_weights_;
};

class SubsamplingSampler final : public Sampler {
 public:
  SubsamplingSampler(const McmcInput& input, SubsamplingPlan plan, ExecutionContext& context)
      : plan_(std::move(plan)),
        surrogate_(plan_.control_variates->surrogate(), *input.density.glm_factors().prior),
        mode_(input.mode + input.precision_factor.solve(plan_.control_variates->mean_slope())),
        surrogate_input_{.density = surrogate_,
                         .mode = mode_,
                         .precision = input.precision,
                         .precision_factor = input.precision_factor,
                         .is_multimodal = input.is_multimodal,
                         .options = input.options,
                         .requires_reversibility = true},
        proposer_(auto_entry.make(surrogate_input_, context)),
        make_tail_jumps_(find_tail_jumps(input, surrogate_, context)),
        // A palindrome of reversible kernels is reversible.
        make_proposer_(compose_factories(
            {make_tail_jumps_, std::bind_front(&Sampler::make_transition, proposer_.get()),
             make_tail_jumps_})),
        corrected_burn_in_(std::min(input.options.schedule.burn / 10, max_corrected_burn_in)) {}

  Index max_batch_size() const override { return proposer_->max_batch_size(); }
  std::unique_ptr<Transition> make_transition(std::span<Chain> chain_batch,
                                              ExecutionContext& context) const override {
    if (is_in_window_) return make_proposer_(chain_batch, context);
    return std::make_unique<CorrectedTransition>(make_proposer_, plan_, step_count_, is_warm_,
                                                 chain_batch, context);
  }

  Index start_window(Index remaining) override {
    const Index available = remaining - corrected_burn_in_;
    const Index length = available > 0 ? proposer_->start_window(available) : 0;
    is_in_window_ = length > 0;
    return length;
  }
  void adapt(const Window& window, ExecutionContext& context) override {
    proposer_->adapt(window, context);
    const double acceptance = window.stats.compute_acceptance_rates()[0];
    const bool needs_two_steps =
        plan_.control_variates->exact_row_count() > 0 ||
        acceptance < surrogate_input_.options.subsampling.min_proposer_acceptance;
    step_count_ = needs_two_steps ? 2 : 1;
    is_in_window_ = false;
    is_warm_ = is_warm_ || window.draws.cols() >= initial_step_count * window.chain_count;
  }

  const LogDensity* get_surrogate() const override { return &surrogate_; }
  std::optional<SamplerChoice> get_choice() const override {
    const SamplerChoice choice = proposer_->get_choice().value_or(SamplerChoice{});
    return SamplerChoice{.name = subsampling_entry.name,
                         .reason = plan_.reason + "; " + std::string(choice.name) +
                                   " proposes the moves: " + choice.reason};
  }

 private:
  SubsamplingPlan plan_;
  Posterior surrogate_;
  Vector mode_;
  McmcInput surrogate_input_;
  std::unique_ptr<Sampler> proposer_;
  TransitionFactory make_tail_jumps_;
  TransitionFactory make_proposer_;
  Index corrected_burn_in_;
  Index step_count_ = 1;
  bool is_in_window_ = false;
  bool is_warm_ = false;
};

std::unique_ptr<Sampler> make_required_sampler(const McmcInput& input, ExecutionContext& context) {
  return std::make_unique<SubsamplingSampler>(input, plan_subsampling(input, true, context),
                                              context);
}

}  // namespace

std::unique_ptr<Sampler> make_subsampling_sampler_if_cheaper(const McmcInput& input,
                                                             ExecutionContext& context) {
  SubsamplingPlan plan = plan_subsampling(input, false, context);
  if (!plan.control_variates) return nullptr;
  return std::make_unique<SubsamplingSampler>(input, std::move(plan), context);
}

const McmcEntry subsampling_entry{.name = "subsample",
                                  .description = "exact subsampling with control variates",
                                  .make = make_required_sampler,
                                  .check_applicability = check_subsampling_applicability};

}  // namespace logitcore
