#include "optimize/early_stop.hpp"

#include <cmath>
#include <exception>
#include <utility>

namespace logitcore {
namespace {

struct EarlyStop : std::exception {
  explicit EarlyStop(Trial last_trial) : trial(std::move(last_trial)) {}
  Trial trial;
};

// Observes the evaluations of one search, so it must not be shared.
class ObservedDensity final : public LogDensity {
 public:
  ObservedDensity(const LogDensity& density, const StopCondition& should_stop)
      : density_(density), should_stop_(should_stop) {}

  // Returns evaluate(), which differentiates at `point`, unless the search stops there.
  auto observe(VectorView point, const auto& evaluate) const {
    Trial trial{.point = point, .step = {}, .predicted_increase = HUGE_VAL};
    if (best_point_.size() > 0) {
      trial.step = point - best_point_;
      trial.predicted_increase = best_gradient_.dot(trial.step);
    }
    if (should_stop_(trial)) throw EarlyStop(std::move(trial));
    auto result = evaluate();
    if (result.value > best_value_) {
      best_value_ = result.value;
      best_point_ = std::move(trial.point);
      best_gradient_ = result.gradient;
    }
    return result;
  }

  Derivatives differentiate(VectorView point, DerivativeOrder order,
                            ExecutionContext& context) const override {
    return observe(point, [&] { return density_.differentiate(point, order, context); });
  }
  InformationFunction make_information_function() const override {
    InformationFunction function = density_.make_information_function();
    function.differentiate = [this, inner = std::move(function.differentiate)](
                                 VectorView point, ExecutionContext& context) {
      return observe(point, [&] { return inner(point, context); });
    };
    return function;
  }

  Index parameter_count() const override { return density_.parameter_count(); }
  DensityTraits traits() const override { return density_.traits(); }
  void evaluate(MatrixView points, std::span<double> values, Workspace& workspace,
                ExecutionContext& context) const override {
    density_.evaluate(points, values, workspace, context);
  }
  EtaChange bound_eta_change(VectorView step, VectorView point) const override {
    return density_.bound_eta_change(step, point);
  }
  Derivatives differentiate_at_maximum(VectorView /*point*/,
                                       ExecutionContext& /*context*/) const override {
    return {.value = best_value_, .gradient = {}, .information = {}};
  }

 private:
  const LogDensity& density_;
  const StopCondition& should_stop_;
  mutable double best_value_ = -HUGE_VAL;
  mutable Vector best_point_;
  mutable Vector best_gradient_;
};

}  // namespace

std::variant<OptimizeResult, Trial> maximize_until(const LogDensity& density, Vector start,
                                                   const StopCondition& should_stop,
                                                   ExecutionContext& context) {
  try {
    return maximize(ObservedDensity(density, should_stop), std::move(start), context);
  } catch (EarlyStop& stop) {
    return std::move(stop.trial);
  }
}

}  // namespace logitcore
