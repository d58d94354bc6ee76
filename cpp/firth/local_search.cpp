#include "firth/local_search.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <variant>

#include "density/affine_restriction.hpp"
#include "density/jeffreys.hpp"
#include "density/row_variances.hpp"
#include "firth/outlier_coordinates.hpp"
#include "optimize/early_stop.hpp"

namespace logitcore {
namespace {

// The extent of a basin: the change in any row's leverage, and in all as a fraction of their sum.
// On simulated tables, the first mode was lost at twice these values.
constexpr double max_leverage_change = 0.15;
constexpr double max_total_leverage_change = 0.2;
// A search for a start ends at a step that predicts less than these.
constexpr double min_increase_without_row = 0.01;
constexpr double min_unpenalized_increase = 0.05;
constexpr double max_final_eta_change = 0.25;

// Whether to stop at `point`, which is in the coordinates of `likelihood`.
using FirthStopCondition = std::function<bool(const GlmLikelihood& likelihood, const Vector& point,
                                              double predicted_increase)>;

struct LocalResult {
  FirthMode mode;
  bool has_stopped_early = false;  // Then only the point is set.
};

LocalResult run_firth_newton(const GlmLikelihood& likelihood, const std::optional<Matrix>& plane,
                             const Vector& start, double min_safe_pivot,
                             const FirthStopCondition& should_stop, ExecutionContext& context) {
  const Jeffreys prior(likelihood);
  const FirthLikelihood density(prior);
  const auto embed = [&](const Vector& x) { return plane ? Vector(start + *plane * x) : x; };
  const StopCondition condition = [&](const Trial& trial) {
    return should_stop(likelihood, embed(trial.point), trial.predicted_increase);
  };
  std::optional<AffineRestriction> restriction;
  if (plane) restriction.emplace(density, start, *plane);
  const auto outcome =
      plane ? maximize_until(*restriction, Vector::Zero(plane->cols()), condition, context)
            : maximize_until(density, start, condition, context);
  FirthMode mode;
  if (const auto* trial = std::get_if<Trial>(&outcome)) {
    mode.point = embed(trial->point);
    return {.mode = std::move(mode), .has_stopped_early = true};
  }

  const auto& result = std::get<OptimizeResult>(outcome);
  mode.point = embed(result.point);
  BorderedCholesky information;
  if (plane) {
    Derivatives derivatives = restriction->differentiate_at_maximum(result.point, context);
    mode.value = derivatives.value;
    information = {{.corner = std::move(derivatives.information)}, context};
  } else {
    Jeffreys::Expansion expansion = prior.expand_likelihood(mode.point, context);
    mode.value = expansion.log_likelihood + expansion.compute_penalty();
    information = std::move(expansion.information);
  }
  mode.covariance_factor = information.compute_covariance_factor(context);
  if (plane) mode.covariance_factor.shared = *plane * mode.covariance_factor.shared;
  mode.has_converged = result.status == OptimizeStatus::converged;
  mode.is_reliable = mode.has_converged && information.min_pivot() > min_safe_pivot;
  mode.iteration_count = result.iteration_count;
  if (!mode.has_converged) mode.value = result.value;
  return {.mode = std::move(mode)};
}

LocalResult search_locally(const FirthProblem& problem, const GlmLikelihood& likelihood,
                           const Vector& start, const FirthStopCondition& should_stop,
                           ExecutionContext& context) {
  if (!has_firth_outlier(likelihood)) {
    return run_firth_newton(likelihood, problem.plane, start, problem.min_safe_pivot, should_stop,
                            context);
  }
  const auto search_with_isolated_outliers = [&](const Vector& point) {
    const OutlierCoordinates coordinates(likelihood,
                                         compute_expected_weights(likelihood, point, context));
    std::optional<Matrix> plane;
    if (problem.plane) plane = coordinates.convert_plane(*problem.plane, context);
    LocalResult result =
        run_firth_newton(coordinates.likelihood(), plane, coordinates.from_parameters(point),
                         problem.min_safe_pivot, should_stop, context);
    FirthMode& mode = result.mode;
    mode.point = coordinates.to_parameters(mode.point);
    // The independent parts are of columns that kept their storage, and so have no multiplier.
    Matrix& shared = mode.covariance_factor.shared;
    if (!result.has_stopped_early) shared = coordinates.to_parameters(std::move(shared));
    return result;
  };
  LocalResult first = search_with_isolated_outliers(start);
  if (first.has_stopped_early || first.mode.is_reliable || !std::isfinite(first.mode.value))
    return first;
  // Other outliers may have weight at this point than at `start`.
  LocalResult second = search_with_isolated_outliers(first.mode.point);
  second.mode.iteration_count += first.mode.iteration_count;
  return second;
}

}  // namespace

Vector compute_expected_weights(const GlmLikelihood& likelihood, VectorView point,
                                ExecutionContext& context) {
  Vector weights(likelihood.row_count());
  const double cost = 8 * likelihood.design(0).entry_count() / static_cast<double>(weights.size());
  map_blocks(weights.size(), cost, context, [&](RowRange rows, Scratch<double>& scratch) {
    const auto terms = likelihood.differentiate_rows(point, rows, Information::expected, scratch);
    std::copy_n(terms.weights, rows.count, &weights[rows.first]);
  });
  return weights;
}

ModeRows::ModeRows(const GlmLikelihood& likelihood, const FirthMode& mode,
                   ExecutionContext& context)
    : weights(compute_expected_weights(likelihood, mode.point, context)),
      variances(RowVariances(likelihood.design(0), mode.covariance_factor,
                             !has_firth_outlier(likelihood), context)
                    .compute_all(context)) {}

// With the leverages held fixed, the objective has a concave lower bound that touches it. So points
// with about the same leverages lead to the same mode.
bool ModeRows::is_in_basin(const Vector& other_weights) const {
  const auto changes = (other_weights - weights).cwiseAbs().cwiseProduct(variances);
  return changes.sum() < max_total_leverage_change * weights.dot(variances) &&
         changes.maxCoeff() < max_leverage_change;
}

FirthMode find_local_mode(const FirthProblem& problem, const Vector& start,
                          ExecutionContext& context) {
  const auto never_stop = [](const GlmLikelihood&, const Vector&, double) { return false; };
  return search_locally(problem, problem.likelihood, start, never_stop, context).mode;
}

std::optional<FirthMode> find_new_mode(const FirthProblem& problem, const Vector& start,
                                       std::span<const ModeRows> known_modes,
                                       ExecutionContext& context) {
  const auto is_in_known_basin = [&](const GlmLikelihood& likelihood, const Vector& point, double) {
    if (known_modes.empty()) return false;
    const Vector weights = compute_expected_weights(likelihood, point, context);
    return std::ranges::any_of(known_modes,
                               [&](const ModeRows& rows) { return rows.is_in_basin(weights); });
  };
  auto result = search_locally(problem, problem.likelihood, start, is_in_known_basin, context);
  if (result.has_stopped_early) return std::nullopt;
  return std::move(result.mode);
}

Vector approach_mode_without_row(const FirthProblem& problem, const Vector& start, Index row,
                                 ExecutionContext& context) {
  const GlmLikelihood& full = problem.likelihood;
  const GlmLikelihood reduced(full.family().exclude_row(row), {full.design(0)},
                              full.column_max_abs(), full.offset());
  const auto is_near_mode = [](const GlmLikelihood&, const Vector&, double predicted_increase) {
    return predicted_increase < min_increase_without_row;
  };
  return search_locally(problem, reduced, start, is_near_mode, context).mode.point;
}

// Under separation each step changes some linear predictor by about 1, and so it does while a row
// of high leverage loses its weight. That weight must fall with the square of the row's values.
UnpenalizedStart approach_unpenalized_maximum(const GlmLikelihood& likelihood, Vector start,
                                              ExecutionContext& context) {
  const double max_abs = std::max(1.0, likelihood.traits().design_max_abs);
  const double min_increase = min_unpenalized_increase / (max_abs * max_abs);
  bool is_near_maximum = false;
  Vector eta_changes(likelihood.row_count());
  const auto should_stop = [&](const Trial& trial) {
    if (!(trial.predicted_increase < 1)) return false;
    likelihood.design(0).multiply(trial.step, nullptr, eta_changes.data(), context);
    is_near_maximum = eta_changes.lpNorm<Eigen::Infinity>() < max_final_eta_change;
    return is_near_maximum || trial.predicted_increase < min_increase;
  };
  auto outcome = maximize_until(likelihood, std::move(start), should_stop, context);
  if (auto* result = std::get_if<OptimizeResult>(&outcome)) {
    return {.point = std::move(result->point),
            .is_near_maximum = result->status == OptimizeStatus::converged};
  }
  return {.point = std::get<Trial>(std::move(outcome)).point, .is_near_maximum = is_near_maximum};
}

}  // namespace logitcore
