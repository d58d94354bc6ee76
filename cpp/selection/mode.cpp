#include "selection/mode.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numbers>

#include "density/posterior.hpp"
#include "optimize/newton.hpp"

namespace logitcore {
namespace {

constexpr int max_refit_count = 100;
// In standard deviations of a log precision given its residual.
constexpr double min_precision_distance = 1.5;

// The prior of the model with these parameters, which ascend.
LinearPrior restrict_prior(SelectionTarget target, const std::vector<Index>& parameters) {
  const Index size = std::ssize(parameters);
  std::vector<LinearPrior::Entry> entries;
  Vector centre(size);
  LinearPrior::Densities densities(size);
  double log_jacobian = 0;
  for (Index index = 0; index < size; ++index) {
    const Index j = parameters[index];
    for (const auto& entry : target.prior.get_entries(j)) {
      const Index row = std::ranges::lower_bound(parameters, entry.row) - parameters.begin();
      entries.push_back({.row = row, .parameter = index, .value = entry.value});
    }
    centre[index] = target.prior.row(j).centre;
    densities[index] = target.prior.row(j).density;
    log_jacobian += std::log(target.get_diagonal_entry(j));
  }
  return {size, entries, centre, densities, log_jacobian};
}

// One greedy sweep under the quadratic at `mode`, over the terms in its model and then all others.
// Returns the new model and the number of toggles.
std::pair<Membership, Index> toggle_near_mode(SelectionTarget target, const Mode& mode,
                                              double min_log_odds, Index max_count, Random& random,
                                              ExecutionContext& context) {
  const QuadraticApproximation quadratic(target, draw_near_mode(mode, random), context);
  Surrogate surrogate(target, quadratic);
  load_configuration(surrogate, mode);
  std::vector<Index> terms(mode.terms.rbegin(), mode.terms.rend());
  for (Index term = 0; term < target.space.term_count(); ++term) {
    if (!surrogate.model().contains(term)) terms.push_back(term);
  }
  const Index count = toggle_greedily(surrogate, terms, min_log_odds, max_count, random, context);
  return {surrogate.model(), count};
}

}  // namespace

Difference compute_difference(const LinearPrior& prior, const Configuration& first,
                              const Configuration& second) {
  Difference difference;
  std::ranges::set_symmetric_difference(first.terms, second.terms,
                                        std::back_inserter(difference.terms));
  for (Index row = 0; row < prior.row_count(); ++row) {
    if (first.precisions[row] == second.precisions[row]) continue;
    const double distance = std::abs(std::log(first.precisions[row] / second.precisions[row])) /
                            prior.row(row).density->log_precision_sd();
    if (distance > min_precision_distance) difference.rows.push_back(row);
  }
  return difference;
}

Mode fit_mode(SelectionTarget target, const Membership& model, const Vector& start,
              ExecutionContext& context) {
  Mode mode{};
  mode.terms = model.terms();
  mode.parameters = model.parameters();
  std::ranges::sort(mode.terms);
  std::ranges::sort(mode.parameters);
  const GlmLikelihood likelihood = target.likelihood.select_parameters(mode.parameters);
  const LinearPrior prior = restrict_prior(target, mode.parameters);
  OptimizeResult maximum = maximize(Posterior(likelihood, prior), start(mode.parameters), context);

  mode.point = Vector::Zero(start.size());
  mode.point(mode.parameters) = maximum.point;
  mode.precisions = Vector::NullaryExpr(
      start.size(), [&](Index row) { return target.prior.row(row).compute_mean_precision(0); });
  mode.precisions(mode.parameters) = prior.compute_mean_precisions(maximum.point);
  const double log_volume =
      static_cast<double>(mode.parameters.size()) * std::log(2 * std::numbers::pi) -
      maximum.information.compute_log_determinant();
  mode.information = std::move(maximum.information);
  // NaN becomes minus infinity.
  mode.log_posterior =
      std::max(-HUGE_VAL, model.compute_log_prior() + maximum.value + log_volume / 2);
  return mode;
}

// The quadratic is accurate only near the mode, so a failed step is retried with fewer toggles.
Mode optimize_terms(SelectionTarget target, Mode mode, Random& random, ExecutionContext& context) {
  Index max_count = target.space.term_count();
  for (int refit = 0; refit < max_refit_count && max_count > 0; ++refit) {
    const auto [model, count] = toggle_near_mode(target, mode, 0, max_count, random, context);
    if (count == 0) break;

    Mode candidate = fit_mode(target, model, mode.point, context);
    if (candidate.log_posterior > mode.log_posterior) {
      mode = std::move(candidate);
      max_count = std::min(2 * max_count, target.space.term_count());
    } else {
      max_count = count / 2;
    }
  }
  return mode;
}

Mode toggle_uncertain_terms(SelectionTarget target, const Mode& mode, Random& random,
                            ExecutionContext& context) {
  constexpr double min_log_odds = -3;
  constexpr Index max_count = 32;
  const auto [model, _] = toggle_near_mode(target, mode, min_log_odds, max_count, random, context);
  return fit_mode(target, model, mode.point, context);
}

Vector draw_near_mode(const Mode& mode, Random& random) {
  constexpr double relative_sd = 0.01;
  Vector deviation(mode.parameters.size());
  for (double& value : deviation) value = relative_sd * random.draw_normal();
  Vector point = mode.point;
  point(mode.parameters) += mode.information.compute_inverse_factor() * deviation;
  return point;
}

void load_configuration(Surrogate& surrogate, const Configuration& configuration) {
  for (Index row = 0; row < configuration.precisions.size(); ++row) {
    surrogate.set_precision(row, configuration.precisions[row]);
  }
  surrogate.set_model(configuration.terms);
}

Index toggle_greedily(Surrogate& surrogate, std::span<const Index> terms, double threshold,
                      Index max_count, Random& random, const ExecutionContext& context) {
  Index count = 0;
  for (const Index term : terms) {
    if (count == max_count) break;
    context.throw_if_cancelled();
    if (surrogate.propose_toggle(term) > threshold) {
      surrogate.accept(random);
      ++count;
    } else {
      surrogate.reject();
    }
  }
  return count;
}

}  // namespace logitcore
