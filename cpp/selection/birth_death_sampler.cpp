#include "selection/birth_death_sampler.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "mcmc/scale_moves.hpp"

namespace logitcore {
namespace {

class BirthDeathSampler final : public Sampler {
 public:
  BirthDeathSampler(const SelectionInput& input, ExecutionContext& context)
      : input_(input),
        settings_{.widths = input.options.width
                                ? Vector::Constant(input.starts.rows(), *input.options.width)
                                : compute_walk_widths(input, {input.target, input.starts, context}),
                  .birth_rates = Vector::Ones(input.target.space.term_count())} {}

  std::unique_ptr<Transition> make_transition(std::span<Chain> chain_batch,
                                              ExecutionContext& context) const override {
    Chain& chain = chain_batch.front();
    return std::make_unique<BirthDeathSweep>(input_, settings_, chain, chain.stats, context);
  }

 private:
  const SelectionInput& input_;
  SweepSettings settings_;
};

}  // namespace

Vector compute_walk_widths(const SelectionInput& input, const QuadraticApproximation& quadratic) {
  Vector precisions = quadratic.diagonal();
  for (Index j = 0; j < precisions.size(); ++j) {
    for (const auto& entry : input.target.prior.get_entries(j)) {
      precisions[j] += input.row_precisions[entry.row] * entry.value * entry.value;
    }
  }
  return input.options.componentwise.relative_width * precisions.cwiseSqrt().cwiseInverse();
}

BirthDeathSweep::BirthDeathSweep(const SelectionInput& input, const SweepSettings& settings,
                                 Chain& chain, SamplerStats& stats, ExecutionContext& context)
    : target_(input.target),
      settings_(settings),
      chain_(chain),
      stats_(stats),
      likelihood_(input.make_likelihood(chain.position, context)),
      model_(target_.space),
      residuals_(Vector::Zero(chain.position.size())) {
  read_position();
}

void BirthDeathSweep::refresh_cache(Index /*chain_index*/) {
  likelihood_->refresh();
  read_position();
}

void BirthDeathSweep::read_position() {
  model_.read_point(chain_.position);
  target_.update_residuals(model_.parameters(), chain_.position, residuals_);
}

void BirthDeathSweep::step() {
  update_parameters(target_.space.fixed);
  for (Index term = 0; term < target_.space.term_count(); ++term) {
    const double uniform_draw = 2 * chain_.random.draw_uniform();
    if (uniform_draw < (model_.contains(term) ? 1 : settings_.birth_rates[term])) {
      if (model_.can_toggle(term)) propose_birth_or_death(term);
    } else if (model_.contains(term)) {
      update_parameters(target_.space.terms[term].parameters);
    }
  }
}

void BirthDeathSweep::attempt_scale_move() {
  const std::vector<Index> parameters = model_.parameters();
  if (parameters.empty()) return;
  auto [factor, log_ratio] = draw_scale_proposal(std::ssize(parameters), chain_.random);
  for (const Index j : parameters) {
    log_ratio += add_step({.parameter = j, .delta = (factor - 1) * chain_.position[j]});
  }
  accept_or_reject(log_ratio);
}

void BirthDeathSweep::update_parameters(std::span<const Index> parameters) {
  for (const Index j : parameters) {
    const double delta = settings_.widths[j] * (2 * chain_.random.draw_uniform() - 1);
    accept_or_reject(add_step({.parameter = j, .delta = delta}));
  }
}

// A term's own rows of the prior cancel against the proposal. The rows of the intercept and of its
// ancestors remain, if the prior is stated in units that tie them to it.
void BirthDeathSweep::propose_birth_or_death(Index term) {
  const bool is_death = model_.contains(term);
  const double rate = settings_.birth_rates[term];
  double log_ratio = model_.compute_toggle_log_odds(term);
  if (rate < 1) log_ratio += std::log(is_death ? rate : 1 / rate);
  const std::vector<Index>& parameters = target_.space.terms[term].parameters;
  if (!is_death) {
    for (const Index j : parameters) residuals_[j] = -target_.prior.row(j).centre;
  }
  // Backwards, because a row may also hold the term's later parameters.
  for (const Index j : std::views::reverse(parameters)) {
    const double delta = is_death ? -chain_.position[j] : draw_from_prior(j);
    log_ratio += add_step({.parameter = j, .delta = delta}, parameters);
  }
  if (accept_or_reject(log_ratio)) model_.toggle(term);
}

double BirthDeathSweep::draw_from_prior(Index parameter) {
  const double residual = target_.prior.row(parameter).density->draw(chain_.random);
  return (residual - residuals_[parameter]) / target_.get_diagonal_entry(parameter);
}

// Adds the step to the pending move, and returns the change in the log prior.
double BirthDeathSweep::add_step(Step step, std::span<const Index> skipped_rows) {
  steps_.push_back(step);
  double change = 0;
  for (const auto& entry : target_.prior.get_entries(step.parameter)) {
    const double old_residual = residuals_[entry.row];
    const double new_residual = residuals_[entry.row] = old_residual + entry.value * step.delta;
    replaced_residuals_.emplace_back(entry.row, old_residual);
    if (!std::ranges::binary_search(skipped_rows, entry.row)) {
      const LinearPrior::Row& row = target_.prior.row(entry.row);
      change += row.log_kernel(new_residual) - row.log_kernel(old_residual);
    }
  }
  return change;
}

// Accepts or rejects the pending move. `log_ratio` lacks only the likelihood.
bool BirthDeathSweep::accept_or_reject(double log_ratio) {
  const bool accepted =
      likelihood_->try_steps(steps_, -chain_.random.draw_exponential() - log_ratio);
  if (!stats_.record_proposal(accepted)) {
    for (const auto& [row, value] : std::views::reverse(replaced_residuals_)) {
      residuals_[row] = value;
    }
  }
  steps_.clear();
  replaced_residuals_.clear();
  return accepted;
}

const SelectionEntry birth_death_entry{
    .name = "birth-death",
    .description = "reversible jump by births from the prior, deaths and walks",
    .make = make_sampler<BirthDeathSampler>};

}  // namespace logitcore
