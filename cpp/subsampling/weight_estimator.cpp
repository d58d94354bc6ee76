#include "subsampling/weight_estimator.hpp"

#include <algorithm>
#include <cmath>

namespace logitcore {
namespace {

// With few parameters the bounds are tight, and the factors noisy. More rows are then drawn, as the
// first few cost almost nothing.
constexpr double free_row_count = 12;
constexpr double max_oversampling = 8;

}  // namespace

double WeightEstimator::choose_scale(const ControlVariates& source, double distance) {
  // The lower limit keeps the bounds above the remainders' rounding error.
  const double scale = std::max(1.0, distance * distance * distance);
  const double row_count = scale * source.process().total_rate();
  return scale * std::clamp(free_row_count / row_count, 1.0, max_oversampling);
}

double WeightEstimator::draw(const Vector& theta, bool is_tilted, Random& random) {
  step_ = theta - source_.centre();
  const double squared_distance =
      step_.dot(source_.metric().multiply(step_, workspace_.doubles).col(0));
  const double distance = std::sqrt(std::max(0.0, squared_distance));
  const double scale = choose_scale(source_, distance);
  const double row_count = scale * source_.process().total_rate();
  const bool can_subsample = distance <= source_.max_distance() && row_count < max_row_count_;
  if (!can_subsample) return compute_exact_log_weight(source_, theta, workspace_, context_);

  is_tilted ? sampler_.draw_tilted_rows(step_, scale, random)
            : sampler_.draw_rows(step_, scale, random);
  return sampler_.sum_log_factors() - source_.mean_slope().dot(step_);
}

double compute_exact_log_weight(const ControlVariates& source, const Vector& theta,
                                Workspace& workspace, ExecutionContext& context) {
  double exact = 0, surrogate = 0;
  source.likelihood().evaluate(theta, {&exact, 1}, workspace, context);
  source.surrogate().evaluate(theta, {&surrogate, 1}, workspace, context);
  return exact - surrogate;
}

}  // namespace logitcore
