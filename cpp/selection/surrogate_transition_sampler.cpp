// Reversible jump by surrogate transitions (Liu 2001, section 9.4.3).
//
// A series of moves that is reversible under the surrogate becomes exact if its end is accepted by
// the ratio of true to quadratic likelihood there, over that at its start. So one pass over the
// rows decides many jumps and a new draw of the coefficients. Where the quadratic fits badly, a
// sweep is split into more segments, each accepted separately, and birth-death sweeps, which do not
// depend on it, run more often. On a tall table, unbiased estimates from a few rows replace the
// true likelihood, and the current point keeps its estimate: see docs/subsampling.md.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <set>

#include "mcmc/adaptation.hpp"
#include "mcmc/subsampling_plan.hpp"
#include "selection/birth_death_sampler.hpp"
#include "selection/surrogate.hpp"
#include "subsampling/weight_estimator.hpp"

namespace logitcore {
namespace {

using TermPairs = std::set<std::pair<Index, Index>>;

// What the chains share, and burn-in adapts. A sweep toggles each term, and exchanges each pair in
// `swaps` of which exactly one term is included.
struct SurrogateTuning {
  QuadraticApproximation quadratic;
  TermPairs swaps;
  SweepSettings sweep_settings{};
  SubsamplingPlan subsampling{};
  Index segment_count = 2;
  Index lookahead = 1;          // Proposals per pass over the rows. It is 1 with several segments.
  double birth_death_rate = 1;  // Sweeps per iteration.
};

// A toggle that rounding leaves undefined counts as impossible.
Vector compute_toggle_log_odds(Surrogate& surrogate, Index term_count,
                               const ExecutionContext& context) {
  Vector log_odds(term_count);
  for (Index term = 0; term < term_count; ++term) {
    context.throw_if_cancelled();
    log_odds[term] = std::max(-HUGE_VAL, surrogate.propose_toggle(term));
    surrogate.reject();
  }
  return log_odds;
}

// `before` and `after` are the log odds of each toggle before and after `term` is removed. A swap
// is useful if its acceptance probability exceeds that of either single toggle.
void add_partners(Index term, const Membership& model, const Vector& before, const Vector& after,
                  const ModelMoveOptions& options, TermPairs& pairs) {
  std::vector<Index> partners;
  for (Index other = 0; other < before.size(); ++other) {
    if (other == term || model.contains(other)) continue;
    if (std::min(before[term] + after[other], 0.0) >
        std::max({options.min_swap_log_odds, before[term], before[other]})) {
      partners.push_back(other);
    }
  }
  std::ranges::sort(partners, {}, [&](Index other) { return std::pair(-after[other], other); });
  partners.resize(std::min(std::ssize(partners), options.max_partners));
  for (const Index other : partners) pairs.insert(std::minmax(term, other));
}

// Returns birth rates that are lower for births that are rarely accepted, and adds to `swaps` the
// terms that substitute for each other. `draws` has a column per draw.
Vector plan_moves(SelectionTarget target, const QuadraticApproximation& quadratic,
                  const Matrix& draws, TermPairs& swaps, Random& random,
                  const ExecutionContext& context) {
  const ModelMoveOptions& options = target.options.moves;
  const Index term_count = target.space.term_count();
  Surrogate surrogate(target, quadratic);
  Vector inclusion = Vector::Zero(term_count);
  std::vector<bool> is_paired(term_count);
  for (const auto theta : draws.colwise()) {
    surrogate.load_point(theta, random);
    const Vector log_odds = compute_toggle_log_odds(surrogate, term_count, context);
    for (Index term = 0; term < term_count; ++term) {
      const bool is_included = surrogate.model().contains(term);
      inclusion[term] += 1 / (1 + std::exp(is_included ? log_odds[term] : -log_odds[term]));
      const bool is_rarely_removed =
          std::isfinite(log_odds[term]) && log_odds[term] < -std::numbers::ln2;
      if (!is_included || !is_rarely_removed || is_paired[term]) continue;

      is_paired[term] = true;
      surrogate.propose_toggle(term);
      surrogate.accept(random);
      add_partners(term, surrogate.model(), log_odds,
                   compute_toggle_log_odds(surrogate, term_count, context), options, swaps);
      surrogate.propose_toggle(term);
      surrogate.accept(random);
    }
  }

  Vector rates = options.birth_rate_multiplier * inclusion / static_cast<double>(draws.cols());
  for (Index term = 0; term < term_count; ++term) {
    const auto parameter_count = static_cast<double>(target.space.terms[term].parameters.size());
    const double min_rate =
        std::min(1.0, options.min_birth_proposals / static_cast<double>(term_count)) *
        std::min(1.0, std::pow(options.max_full_rate_parameters / parameter_count, 2));
    rates[term] = std::clamp(rates[term], min_rate, 1.0);
  }
  return rates;
}

class SurrogateTransition final : public Transition {
 public:
  SurrogateTransition(const SelectionInput& input, const SurrogateTuning& tuning, Chain& chain,
                      ExecutionContext& context)
      : target_(input.target),
        tuning_(tuning),
        chain_(chain),
        context_(context),
        surrogate_(target_, tuning.quadratic),
        moves_(tuning.swaps.begin(), tuning.swaps.end()),
        sweep_(input, tuning.sweep_settings, chain, sweep_stats_, context),
        proposals_(chain.position.size(), tuning.lookahead),
        log_likelihoods_(tuning.lookahead),
        surrogate_changes_(tuning.lookahead) {
    if (const SubsamplingPlan& plan = tuning.subsampling; plan.control_variates)
      estimator_.emplace(*plan.control_variates, plan.max_drawn_count, context);
    for (Index term = 0; term < target_.space.term_count(); ++term) moves_.emplace_back(term, term);
    for (Index remaining = std::ssize(moves_); remaining > 1; --remaining) {
      std::swap(moves_[draw_index(remaining, chain.random)], moves_[remaining - 1]);
    }
    refresh_cache(0);
  }

  void refresh_cache(Index /*chain_index*/) override {
    evaluate(chain_.position, {&log_likelihood_, 1}, &WeightEstimator::draw_current_log_weight);
    next_ = proposals_.cols();
  }

  void step() override {
    for (Index segment = 0; segment < tuning_.segment_count; ++segment) {
      if (next_ == proposals_.cols()) propose(segment);
      if (!attempt_next_proposal() && segment + 1 < tuning_.segment_count) surrogate_.restore();
    }
    pending_sweeps_ += tuning_.birth_death_rate;
    if (pending_sweeps_ < 1 || !target_.options.surrogate.uses_birth_death_sweeps) return;
    sweep_.refresh_cache(0);
    for (; pending_sweeps_ >= 1; --pending_sweeps_) {
      sweep_.step();
      if (target_.options.surrogate.uses_scale_moves) sweep_.attempt_scale_move();
    }
    refresh_cache(0);
  }

 private:
  // Writes the log likelihoods, or their estimates.
  void evaluate(MatrixView points, std::span<double> values,
                double (WeightEstimator::*draw_log_weight)(const Vector&, Random&)) {
    if (!estimator_) return target_.compute_log_likelihoods(points, values, workspace_, context_);
    tuning_.subsampling.control_variates->surrogate().evaluate(points, values, workspace_,
                                                               context_);
    for (Index i = 0; i < points.cols(); ++i)
      values[i] += std::invoke(draw_log_weight, *estimator_, points.col(i), chain_.random);
  }

  // Each proposal after the first assumes that the one before it will be accepted.
  void propose(Index segment) {
    const double correlation = std::pow(1 - 1 / static_cast<double>(tuning_.segment_count), 2);
    for (Index i = 0; i < proposals_.cols(); ++i) {
      const VectorView origin = i == 0 ? VectorView(chain_.position) : proposals_.col(i - 1);
      if (segment == 0) surrogate_.load_point(origin, chain_.random);
      if (segment + 1 < tuning_.segment_count) surrogate_.save();
      const double initial_value = surrogate_.log_likelihood(origin);
      // The Crank-Nicolson update commutes with the model moves, so together they are reversible.
      run_model_moves(segment);
      surrogate_.apply_pcn_update(correlation, chain_.random);
      surrogate_.write_point(proposals_.col(i));
      surrogate_changes_[i] = surrogate_.log_likelihood(proposals_.col(i)) - initial_value;
    }
    evaluate(proposals_, log_likelihoods_, &WeightEstimator::draw_log_weight);
    next_ = 0;
  }

  bool attempt_next_proposal() {
    const double log_ratio = log_likelihoods_[next_] - log_likelihood_ - surrogate_changes_[next_];
    if (!chain_.accept_or_reject(log_ratio)) {
      next_ = proposals_.cols();
      return false;
    }
    chain_.position = proposals_.col(next_);
    log_likelihood_ = log_likelihoods_[next_++];
    return true;
  }

  // Each move is reversible under the surrogate, and so is a sequence that is reversed with
  // probability 1/2.
  void run_model_moves(Index segment) {
    const Index first = std::ssize(moves_) * segment / tuning_.segment_count;
    const Index count = std::ssize(moves_) * (segment + 1) / tuning_.segment_count - first;
    const bool is_reversed = chain_.random.draw_uniform() < 0.5;
    for (Index step = 0; step < count; ++step) {
      const auto [term, partner] = moves_[first + (is_reversed ? count - 1 - step : step)];
      term == partner ? toggle_term(term) : swap_terms(term, partner);
    }
  }

  void swap_terms(Index first, Index second) {
    if (surrogate_.model().contains(first) == surrogate_.model().contains(second)) return;
    if (surrogate_.model().contains(second)) std::swap(first, second);
    accept_or_reject(surrogate_.propose_exchange({&first, 1}, {&second, 1}));
  }

  void toggle_term(Index term) {
    const bool is_death = surrogate_.model().contains(term);
    const double rate = tuning_.sweep_settings.birth_rates[term];
    if (!is_death && rate < 1 && chain_.random.draw_uniform() >= rate) return;
    double log_ratio = surrogate_.propose_toggle(term);
    if (rate < 1) log_ratio += std::log(is_death ? rate : 1 / rate);
    accept_or_reject(log_ratio);
  }

  // Metropolis' rule, with a lower acceptance probability near even odds. Any rule with
  // a(r) = r a(1 / r) is exact.
  void accept_or_reject(double log_ratio) {
    const double threshold = -chain_.random.draw_exponential();
    if (log_ratio > threshold &&
        log_ratio / 2 + target_.options.moves.log_even_acceptance > threshold) {
      surrogate_.accept(chain_.random);
    } else {
      surrogate_.reject();
    }
  }

  SelectionTarget target_;
  const SurrogateTuning& tuning_;
  Chain& chain_;
  ExecutionContext& context_;
  Surrogate surrogate_;
  std::optional<WeightEstimator> estimator_;
  std::vector<std::pair<Index, Index>> moves_;  // In random order. Equal indices are a toggle.
  SamplerStats sweep_stats_{1};                 // Separate, as adaptation uses the chain's own.
  BirthDeathSweep sweep_;
  double pending_sweeps_ = 0;
  double log_likelihood_ = 0;
  Matrix proposals_;
  std::vector<double> log_likelihoods_;
  std::vector<double> surrogate_changes_;  // In the quadratic, from each proposal's origin.
  Index next_ = 0;                         // The proposals from this one on are unused.
  Workspace workspace_;
};

class SurrogateTransitionSampler final : public Sampler {
 public:
  SurrogateTransitionSampler(const SelectionInput& input, ExecutionContext& context)
      : Sampler(input.target.options.surrogate.window_count),
        input_(input),
        options_(input.target.options.surrogate),
        tuning_{.quadratic = {input.target, input.starts, context}, .swaps = {}} {
    update_plan(input.starts, context);
    if (tuning_.subsampling.control_variates)
      tuning_.birth_death_rate = options_.initial_subsampled_birth_death_rate;
  }

  std::unique_ptr<Transition> make_transition(std::span<Chain> chain_batch,
                                              ExecutionContext& context) const override {
    return std::make_unique<SurrogateTransition>(input_, tuning_, chain_batch.front(), context);
  }

  void adapt(const Window& window, ExecutionContext& context) override {
    tuning_.quadratic = {input_.target, thin_draws(window.draws, options_.quadratic_draw_count),
                         context};
    update_plan(window.draws, context);

    const double rejection_rate = 1 - window.stats.compute_acceptance_rates()[0];
    const auto count = static_cast<double>(tuning_.segment_count);
    // With subsampling, the sweeps are the only passes over all rows. They are rare unless the
    // quadratic fits badly.
    const double misfit = std::min(1.0, rejection_rate * count / options_.target_rejection_rate);
    const double relative_rate = tuning_.subsampling.control_variates ? std::pow(misfit, 4) : 1;
    tuning_.birth_death_rate =
        std::max(relative_rate * rejection_rate * count, options_.min_birth_death_rate);
    // The rejection rate of a short segment is proportional to the square root of its length.
    const double factor =
        std::clamp(std::pow(rejection_rate / options_.target_rejection_rate, 2), 0.25, 3.0);
    tuning_.segment_count =
        std::lround(std::clamp(count * factor, 1.0, options_.max_segment_count));
    const double lookahead =
        options_.interruption_probability / (rejection_rate + tuning_.birth_death_rate);
    tuning_.lookahead = std::lround(
        std::clamp(lookahead, 1.0, tuning_.segment_count > 1 ? 1 : options_.max_lookahead));
  }

 private:
  void update_plan(MatrixView points, ExecutionContext& context) {
    const Matrix draws = thin_draws(points, options_.planning_draw_count);
    tuning_.sweep_settings = {.widths = compute_walk_widths(input_, tuning_.quadratic),
                              .birth_rates = plan_moves(input_.target, tuning_.quadratic, draws,
                                                        tuning_.swaps, input_.random, context)};
    tuning_.subsampling = {};  // Its memory is released first.
    tuning_.subsampling = plan_subsampling_around(
        {.likelihood = &input_.target.likelihood, .prior = &input_.target.prior}, points,
        input_.options, context);
  }

  const SelectionInput& input_;
  const SurrogateOptions& options_;
  SurrogateTuning tuning_;
};

}  // namespace

const SelectionEntry surrogate_transition_entry{
    .name = "guided",
    .description = "reversible jump guided by a quadratic likelihood",
    .make = make_sampler<SurrogateTransitionSampler>};

}  // namespace logitcore
