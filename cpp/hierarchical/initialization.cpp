#include "hierarchical/initialization.hpp"

#include <algorithm>
#include <cmath>

#include "hierarchical/coefficient_map.hpp"
#include "mcmc/gaussian.hpp"

namespace logitcore::hierarchical {
namespace {

constexpr int em_iteration_count = 10;
// The last iterations keep the covariance parameters, so that Newton's method reaches their mode.
constexpr int final_iteration_count = 3;
constexpr int max_halving_count = 30;
constexpr double initial_sd = 0.7;

// The mode of log(sd) given the effects' sum of squares, by bisection.
double maximize_sd(const CovariancePrior& prior, double sum_of_squares, Index level_count) {
  double low = 1e-150, high = 1e6;
  while (high > 1.001 * low) {
    const double sd = std::sqrt(low * high);
    const double slope = sum_of_squares / (sd * sd) - static_cast<double>(level_count - 1) -
                         prior.compute_sd_elasticity(sd);
    (slope > 0 ? low : high) = sd;
  }
  return low;
}

// Moves `x` towards `target` as far as the log posterior increases.
void search_line(const JointModel& model, CoefficientMap& map, Vector target, Vector& x,
                 ExecutionContext& context) {
  const auto evaluate = [&](const Vector& point) {
    return evaluate_in_parallel(model.likelihood(), point, context)[0] +
           map.compute_log_weight(point.data(), context);
  };
  const double value = evaluate(x);
  for (int count = 0; count < max_halving_count; ++count, target = (target + x) / 2) {
    if (evaluate(target) >= value) return x.swap(target);
  }
}

}  // namespace

ConditionalGaussian approximate_coefficients(const JointModel& model, MatrixView points,
                                             const Vector& parameters, ExecutionContext& context) {
  return ConditionalGaussian::make_frozen(model, QuadraticModel(model, points, context), parameters,
                                          context);
}

InitialEstimate find_initial_estimate(const JointModel& model, const Vector& fixed_effects,
                                      Random& random, ExecutionContext& context) {
  Vector parameters = Vector::Zero(model.covariance_parameter_count());
  for (const TermLayout& layout : model.terms()) {
    parameters.segment(layout.first_covariance_parameter, layout.width())
        .setConstant(std::min(initial_sd, model.covariance_prior().sd_scale));
  }
  const Vector zeros = Vector::Zero(model.coefficient_count());
  Vector x = zeros, mean = zeros, noise = zeros, v = zeros;
  for (Index j = 0; j < fixed_effects.size(); ++j) x[model.fixed_indices()[j]] = fixed_effects[j];

  for (int iteration = 0; iteration < em_iteration_count + final_iteration_count; ++iteration) {
    const ConditionalGaussian gaussian = approximate_coefficients(model, x, parameters, context);
    CoefficientMap map(model, gaussian);
    map.set_covariance_parameters(parameters.data());
    map.transform(zeros.data(), mean.data());
    search_line(model, map, mean, x, context);
    if (iteration >= em_iteration_count) continue;

    fill_normal(v, random);
    map.transform(v.data(), noise.data());
    noise -= mean;
    for (const TermLayout& layout : model.terms()) {
      for (Index j = 0, count = layout.level_count(); j < layout.width(); ++j) {
        const Index first = layout.first_coefficient + j * count;
        parameters[layout.first_covariance_parameter + j] = maximize_sd(
            model.covariance_prior(),
            x.segment(first, count).squaredNorm() + noise.segment(first, count).squaredNorm(),
            count);
      }
    }
  }
  return {.covariance_parameters = parameters, .coefficients = x};
}

}  // namespace logitcore::hierarchical
