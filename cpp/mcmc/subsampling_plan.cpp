#include "mcmc/subsampling_plan.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "density/posterior.hpp"
#include "mcmc/adaptation.hpp"
#include "priors/linear_prior.hpp"
#include "subsampling/subsampled_updates.hpp"
#include "subsampling/weight_estimator.hpp"

namespace logitcore {
namespace {

bool has_bounds(const GlmFactors& factors) {
  return factors.likelihood != nullptr &&
         factors.likelihood->family().make_third_derivative_bound();
}

// The set-up costs about as much as one pass per parameter.
bool is_worth_considering(const GlmFactors& factors, const SamplingOptions& sampling) {
  if (factors.prior == nullptr || !has_bounds(factors)) return false;
  const SubsamplingOptions& options = sampling.subsampling;
  const Index row_count = factors.likelihood->row_count();
  const Index size = factors.likelihood->parameter_count();
  return row_count >= std::max(options.min_row_count, options.min_rows_per_parameter * size) &&
         sampling.chain_count * sampling.schedule.iterations >= 2 * size;
}

// The metric of the bounds: the posterior's precision or, under a heavy-tailed prior, the
// likelihood's. Such a prior can be narrow at the mode and yet allow a long tail, and the rows that
// shape that tail must be exact.
Cholesky choose_metric(const GlmFactors& factors, const Vector& centre, const Cholesky& precision,
                       ExecutionContext& context) {
  if (!factors.prior->has_heavy_tails()) return precision;
  constexpr double vague_precision = 1e-4;
  Matrix information =
      factors.likelihood->differentiate(centre, DerivativeOrder::second, context).information;
  information.diagonal().array() += vague_precision;
  return Cholesky(std::move(information));
}

// Null if the metric is ill-conditioned.
std::unique_ptr<ControlVariates> make_control_variates(const GlmLikelihood& likelihood,
                                                       const Vector& centre, const Cholesky& metric,
                                                       ControlVariates::Options options,
                                                       ExecutionContext& context) {
  auto bound = likelihood.family().make_third_derivative_bound();
  if (!bound || !(metric.min_pivot() > min_metric_pivot)) return nullptr;
  return std::make_unique<ControlVariates>(likelihood, std::move(*bound), centre, metric.matrix(),
                                           metric.compute_inverse_factor(), options, context);
}

// Updates of one parameter keep their rows while the point moves, so they can use neither the mean
// slope nor the rows' directions.
std::unique_ptr<ControlVariates> expand_at_mode(const McmcInput& input, double max_row_bound,
                                                bool is_componentwise, ExecutionContext& context) {
  const GlmFactors factors = input.density.glm_factors();
  const SubsamplingOptions& options = input.options.subsampling;
  // A quadratic would keep the proposals out of a long tail, so no uncertain row may be in it.
  constexpr double heavy_tail_factor = 0.02;
  if (factors.prior->has_heavy_tails()) max_row_bound *= heavy_tail_factor;
  return make_control_variates(
      *factors.likelihood, input.mode,
      choose_metric(factors, input.mode, input.precision_factor, context),
      {.max_row_bound = max_row_bound,
       .includes_mean_slope = !is_componentwise && options.includes_mean_slope,
       .stores_directions =
           !is_componentwise && input.mode.size() >= options.min_parameters_for_directions,
       .bound_factor = options.bound_factor,
       .min_max_distance = 0},
      context);
}

// The variance of the log estimate at a fixed point, averaged over `points`.
double measure_estimator_variance(const SubsamplingPlan& plan, MatrixView points,
                                  ExecutionContext& context) {
  WeightEstimator estimator(*plan.control_variates, plan.max_drawn_count, context);
  Random random(0, 0);
  double sum = 0;
  for (Index i = 0; i < points.cols(); ++i) {
    const Vector point = points.col(i);
    const double first = estimator.draw_log_weight(point, random);
    sum += std::pow(estimator.draw_log_weight(point, random) - first, 2);
  }
  return sum / static_cast<double>(2 * points.cols());
}

// The variance of the log weights of draws from the Laplace approximation. With a variance v, the
// correction accepts about 1 - sqrt(v / pi) of the moves.
double measure_weight_variance(const McmcInput& input, const SubsamplingPlan& plan,
                               ExecutionContext& context) {
  WeightEstimator estimator(*plan.control_variates, plan.max_drawn_count, context);
  Random random(0, 0);
  Vector step(input.mode.size());
  Eigen::ArrayXd log_weights(input.options.subsampling.pilot_point_count);
  for (double& log_weight : log_weights) {
    fill_normal(step, random);
    input.precision_factor.solve_upper(step);
    log_weight = estimator.draw_log_weight(input.mode + step, random);
  }
  return (log_weights - log_weights.mean()).square().mean();
}

// The largest log weight in the tails of the parameters' marginals. A chain that reaches a large
// weight rejects many moves, which lowers the tail ESS but barely changes the weights' variance.
double measure_tail_log_weight(const McmcInput& input, const ControlVariates& source) {
  constexpr double distance = 3.5;
  // The bounds are nearly tight along these directions, so the estimates need many more rows.
  constexpr double scale = 16 * distance * distance * distance;
  RemainderSampler sampler(source);
  Random random(0, 0);
  double largest = -HUGE_VAL;
  for (Index j = 0; j < input.mode.size(); ++j) {
    Vector step = Vector::Zero(input.mode.size());
    step[j] = 1;
    step = input.precision_factor.solve(std::move(step));
    step *= distance / std::sqrt(step[j]);
    for (int side = 0; side < 2; ++side, step *= -1) {
      sampler.draw_rows(step, scale, random);
      largest = std::max(largest, sampler.sum_log_factors() - source.mean_slope().dot(step));
    }
  }
  return largest;
}

double count_typical_rows(const ControlVariates& source) {
  return WeightEstimator::choose_scale(source, source.typical_distance()) *
         source.process().total_rate();
}

}  // namespace

void check_subsampling_applicability(const McmcInput& input) {
  const GlmFactors factors = input.density.glm_factors();
  if (factors.likelihood == nullptr) {
    throw std::invalid_argument(
        "sampler='subsample' requires independent rows, which strata= does not have; use the"
        " default sampler");
  }
  if (factors.prior == nullptr) {
    throw std::invalid_argument(
        "sampler='subsample' does not support Jeffreys(), whose density reads every row; use the"
        " default sampler");
  }
  if (!has_bounds(factors)) {
    throw std::invalid_argument(
        "sampler='subsample' has no remainder bound for this family and link; use link='logit', or"
        " the default sampler");
  }
}

SubsamplingPlan plan_subsampling(const McmcInput& input, bool is_required,
                                 ExecutionContext& context) {
  if (!is_required &&
      (input.is_multimodal || !is_worth_considering(input.density.glm_factors(), input.options)))
    return {};
  const SubsamplingOptions& options = input.options.subsampling;
  const auto row_count = static_cast<double>(input.density.traits().row_count);
  const auto max_exact_count = static_cast<Index>(options.max_exact_fraction * row_count);
  SubsamplingPlan plan{
      .control_variates = expand_at_mode(input, options.max_row_rate, false, context),
      .max_drawn_count = row_count / options.random_row_cost};
  if (!plan.control_variates) {
    if (!is_required) return {};
    throw std::invalid_argument(
        "sampler='subsample' would lose precision, as some columns are nearly aliased under this"
        " prior; drop them, or use the default sampler");
  }
  ControlVariates& source = *plan.control_variates;
  if (!is_required && source.exact_row_count() > max_exact_count) return {};

  double variance = measure_weight_variance(input, plan, context);
  const auto should_extend = [&] {
    // A trajectory reads an exact row about as long as an estimate reads a random one.
    constexpr double fixed_cost = 500;
    const bool is_cheap =
        static_cast<double>(source.exact_row_count()) < count_typical_rows(source) + fixed_cost;
    if (source.exact_row_count() >= max_exact_count) return false;
    if (!(variance <= (is_cheap ? options.target_variance : options.max_variance))) return true;
    return is_cheap && measure_tail_log_weight(input, source) > options.max_tail_log_weight;
  };
  while (should_extend()) {
    // With fewer rows, the surrogate's cost is that of its quadratic.
    const Index count = std::max(2 * source.exact_row_count(), 4 * input.mode.size() + 32);
    source.extend_exact_rows(std::min(count, max_exact_count), context);
    variance = measure_weight_variance(input, plan, context);
  }
  if (!is_required && !(variance <= options.max_variance)) return {};

  const double drawn_count = count_typical_rows(source);
  plan.reason = "a draw reads " +
                (drawn_count < plan.max_drawn_count
                     ? "about " + std::to_string(std::lround(drawn_count)) + " random rows"
                     : "every row once") +
                ", and the surrogate keeps " + std::to_string(source.exact_row_count()) +
                " rows exact";
  return plan;
}

std::unique_ptr<ControlVariates> plan_subsampled_updates(const McmcInput& input,
                                                         ExecutionContext& context) {
  const SubsamplingOptions& options = input.options.subsampling;
  // The fused kernel of a plain update reads a row this much faster than an update of drawn rows.
  constexpr double drawn_row_cost = 12;
  // Updates draw their rows for the largest distance, which takes about this many times as many.
  constexpr double row_count_ratio = 4;
  const Index min_row_count = 2 * options.min_row_count;
  if (input.options.precision == Precision::full ||
      input.density.traits().row_count < min_row_count ||
      !is_worth_considering(input.density.glm_factors(), input.options)) {
    return nullptr;
  }
  auto source = expand_at_mode(input, options.max_row_rate / row_count_ratio, true, context);
  if (!source) return nullptr;
  const double drawn_count =
      SubsampledUpdates::choose_scale(*source) * source->process().total_rate();
  const double cost = (drawn_row_cost + 2 * options.random_row_cost) * drawn_count +
                      drawn_row_cost / 4 * static_cast<double>(source->exact_row_count());
  const auto row_count = static_cast<double>(input.density.traits().row_count);
  return options.min_gain * cost < row_count ? std::move(source) : nullptr;
}

SubsamplingPlan plan_subsampling_around(const GlmFactors& factors, MatrixView points,
                                        const SamplingOptions& sampling,
                                        ExecutionContext& context) {
  if (!is_worth_considering(factors, sampling)) return {};
  const GlmLikelihood& likelihood = *factors.likelihood;
  const SubsamplingOptions& options = sampling.subsampling;
  const Vector centre = points.rowwise().mean();
  const Posterior posterior(likelihood, *factors.prior);
  const Cholesky metric = choose_metric(
      factors, centre,
      Cholesky(posterior.differentiate(centre, DerivativeOrder::second, context).information),
      context);
  const Eigen::ArrayXd distances =
      (metric.lower().transpose() * (points.colwise() - centre)).colwise().norm();
  if (!distances.allFinite()) return {};

  const auto row_count = static_cast<double>(likelihood.row_count());
  SubsamplingPlan plan{
      .control_variates = make_control_variates(likelihood, centre, metric,
                                                {.max_row_bound = options.max_row_rate,
                                                 .includes_mean_slope = false,
                                                 .stores_directions = false,
                                                 .bound_factor = options.bound_factor,
                                                 .min_max_distance = distances.maxCoeff() + 2},
                                                context),
      .max_drawn_count = row_count / options.random_row_cost};
  if (!plan.control_variates) return {};
  const ControlVariates& source = *plan.control_variates;
  const double drawn_count = distances.cube().mean() * source.process().total_rate();
  const double cost =
      options.random_row_cost * drawn_count + static_cast<double>(source.exact_row_count());
  if (!(options.min_gain * cost < row_count)) return {};
  const double variance =
      measure_estimator_variance(plan, thin_draws(points, options.pilot_point_count / 2), context);
  return variance <= options.max_variance ? std::move(plan) : SubsamplingPlan{};
}

}  // namespace logitcore
