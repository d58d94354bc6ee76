#include "optimize/newton.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "optimize/convergence_test.hpp"
#include "optimize/line_search.hpp"
#include "optimize/secant_updates.hpp"
#include "optimize/subsample_start.hpp"

namespace logitcore {
namespace {

constexpr int max_newton_iterations = 300;
constexpr double min_newton_pivot = 1e-5;

class NewtonSolver {
 public:
  NewtonSolver(const LogDensity& density, Vector start, ExecutionContext& context)
      : density_(density),
        traits_(density.traits()),
        information_function_(density.make_information_function()),
        context_(context),
        // An information matrix serves about as many steps as it costs gradients.
        max_hessian_age_(std::max<Index>(
            static_cast<Index>(1.4 * information_function_.cost / traits_.gradient_cost) - 1,
            traits_.has_exact_information ? 0 : 12)),
        point_(std::move(start)),
        updates_(max_newton_iterations, !traits_.has_exact_information),
        convergence_test_(traits_) {
    if (!start_from_subsample()) recompute_hessian();
  }

  OptimizeResult run(double min_initial_pivot) && {
    std::optional<OptimizeStatus> status;
    if (factor_.min_pivot() < min_initial_pivot) status = OptimizeStatus::failed;
    int iteration_count = 0;
    while (!status)
      status = ++iteration_count > max_newton_iterations ? OptimizeStatus::failed : iterate();
    if (!traits_.has_exact_information && status == OptimizeStatus::converged)
      accept(BorderedDerivatives::from_dense(density_.differentiate_at_maximum(point_, context_)));
    return {.point = std::move(point_),
            .value = value_,
            .information = std::move(factor_),
            .status = *status,
            .iteration_count = iteration_count};
  }

 private:
  // The subsample supplies only the start: the convergence test requires the exact information.
  bool start_from_subsample() {
    const GlmLikelihood* likelihood = density_.glm_factors().likelihood;
    if (likelihood != &density_ || !likelihood->exclusive_parameters().empty()) return false;
    std::optional<SubsampleStart> start = fit_subsample(*likelihood, point_, context_);
    if (!start) return false;
    Derivatives derivatives =
        density_.differentiate(start->point, DerivativeOrder::first, context_);
    if (!std::isfinite(derivatives.value)) return false;
    point_ = std::move(start->point);
    derivatives.information = std::move(start->information);
    accept(BorderedDerivatives::from_dense(std::move(derivatives)));
    is_hessian_estimated_ = true;
    return true;
  }

  void recompute_hessian() { accept(information_function_.differentiate(point_, context_)); }

  // Takes the derivatives at `point_`.
  void accept(BorderedDerivatives derivatives) {
    value_ = derivatives.value;
    gradient_ = std::move(derivatives.gradient);
    factor_ = BorderedCholesky(std::move(derivatives.information), context_);
    updates_.clear();
    hessian_age_ = 0;
    is_hessian_estimated_ = false;
  }

  std::optional<OptimizeStatus> iterate() {
    const Vector step = updates_.solve(gradient_, factor_);
    const StepSummary summary = summarize_step(step);
    if (!std::isfinite(summary.predicted_increase + value_)) return OptimizeStatus::failed;

    const StepDecision decision = convergence_test_.evaluate(summary);
    if (decision == StepDecision::stalled) return OptimizeStatus::stalled;
    if (decision == StepDecision::converged) {
      point_ += step;
      return OptimizeStatus::converged;
    }
    const bool should_recompute =
        decision == StepDecision::recompute_hessian || is_hessian_expired();
    const double min_value = value_ - summary.rounding_error;
    const auto try_step = [&](const Vector& trial) {
      return should_recompute ? try_with_hessian(trial, min_value)
                              : try_with_secant(trial, min_value);
    };
    if (halve_until_accepted(point_, step, try_step)) return std::nullopt;
    if (summary.is_hessian_current) return OptimizeStatus::failed;
    recompute_hessian();
    return std::nullopt;
  }

  // A subsample's Hessian takes two steps, which measure its rate of convergence. It is then kept
  // if the remaining steps cost less than an additional Hessian.
  bool is_hessian_expired() const {
    if (!is_hessian_estimated_) return hessian_age_ >= max_hessian_age_;
    return hessian_age_ >= 2 &&
           convergence_test_.estimate_remaining_steps() > static_cast<double>(max_hessian_age_ + 1);
  }

  StepSummary summarize_step(const Vector& step) const {
    const EtaChange change = density_.bound_eta_change(step, point_);
    // Large parameters cancel in the linear predictors, which leaves those less exact.
    const double cancellation = std::numeric_limits<double>::epsilon() *
                                density_.bound_eta_change(point_, point_).unsaturated_rows;
    // Terms that cancel in an outlier's row leave it unsaturated, and the information
    // ill-conditioned.
    return {.eta_change =
                factor_.min_pivot() > min_newton_pivot ? change.unsaturated_rows : change.all_rows,
            .max_eta_change = change.all_rows,
            .predicted_increase = gradient_.dot(step),
            .rounding_error = relative_rounding_error * traits_.observation_count +
                              (relative_rounding_error + cancellation) * std::abs(value_),
            .is_hessian_current = hessian_age_ == 0 && !is_hessian_estimated_};
  }

  // These two take the step if the value there is at least `min_value`.
  bool try_with_hessian(const Vector& step, double min_value) {
    BorderedDerivatives trial = information_function_.differentiate(point_ + step, context_);
    if (!(trial.value >= min_value)) return false;
    point_ += step;
    accept(std::move(trial));
    return true;
  }

  bool try_with_secant(const Vector& step, double min_value) {
    Derivatives trial = density_.differentiate(point_ + step, DerivativeOrder::first, context_);
    if (!(trial.value >= min_value)) return false;
    point_ += step;
    updates_.add(step, gradient_ - trial.gradient, factor_);
    value_ = trial.value;
    gradient_ = std::move(trial.gradient);
    ++hessian_age_;
    return true;
  }

  const LogDensity& density_;
  DensityTraits traits_;
  InformationFunction information_function_;
  ExecutionContext& context_;
  Index max_hessian_age_;
  Vector point_;
  double value_ = 0;
  Vector gradient_;
  BorderedCholesky factor_;
  Index hessian_age_ = 0;              // The steps taken since `factor_` was computed.
  bool is_hessian_estimated_ = false;  // From a subsample.
  SecantUpdates updates_;
  ConvergenceTest convergence_test_;
};

}  // namespace

OptimizeResult maximize(const LogDensity& density, Vector start, ExecutionContext& context,
                        double min_initial_pivot) {
  return NewtonSolver(density, std::move(start), context).run(min_initial_pivot);
}

}  // namespace logitcore
