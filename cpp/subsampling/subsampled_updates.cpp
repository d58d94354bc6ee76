#include "subsampling/subsampled_updates.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "subsampling/weight_estimator.hpp"

namespace logitcore {

void DrawnRows::reset(const ControlVariates& source, std::span<const Index> rows, double scale,
                      const Vector& step) {
  gathered_ = std::make_unique<GatheredRows>(source.likelihood(), rows);
  const GlmLikelihood& likelihood = gathered_->likelihood();
  row_count_ = std::ssize(rows);
  const RowRange all{.first = 0, .count = kernels::pad_count(row_count_)};
  eta_changes_.resize(likelihood.family().predictor_count() * all.count);
  likelihood.predict(source.centre(), all, eta_changes_.data());
  expansions_.reset(likelihood.family(), RowRange{.first = 0, .count = row_count_},
                    eta_changes_.data());
  compute_eta_changes(likelihood, step, all, eta_changes_.data());

  bounds_.resize(row_count_);
  factors_.resize(all.count);
  expansions_.compute_remainders(eta_changes_.data(), factors_.data());
  for (Index i = 0; i < row_count_; ++i) {
    bounds_[i] = scale * source.process().get_rate(rows[i]);
    factors_[i] = compute_poisson_factor(factors_[i], bounds_[i]);
  }
}

double DrawnRows::sum_log_factors() const {
  return sum_logs(std::span(factors_.data(), row_count_));
}

double DrawnRows::compute_change(Step step) {
  const GlmLikelihood& likelihood = gathered_->likelihood();
  const Index predictor = likelihood.get_predictor_index(step.parameter);
  const Index predictor_count = likelihood.family().predictor_count();
  const Index stride = expansions_.padded_count();
  affected_rows_.clear();
  trial_factors_.clear();  // It holds the column's entries at first.
  likelihood.design(predictor).for_each_entry(
      step.parameter - likelihood.first_parameter(predictor), [this](Index row, double value) {
        affected_rows_.push_back(row);
        trial_factors_.push_back(value);
      });

  const Index count = std::ssize(affected_rows_), padded_count = kernels::pad_count(count);
  if (count == 0) return 0;
  trial_changes_.assign(predictor_count * padded_count, 0);
  trial_eta_.assign(predictor_count * padded_count, 0);
  for (Index k = 0; k < predictor_count; ++k) {
    const double delta = k == predictor ? step.delta : 0;
    for (Index i = 0; i < count; ++i) {
      const Index source = k * stride + affected_rows_[i], target = k * padded_count + i;
      trial_changes_[target] = eta_changes_[source] + delta * trial_factors_[i];
      trial_eta_[target] = expansions_.centre_eta()[source] + trial_changes_[target];
    }
  }
  trial_factors_.resize(padded_count);
  const auto subset = count < row_count_ ? expansions_.family().gather_rows(
                                               std::span<const Index>(affected_rows_), padded_count)
                                         : nullptr;
  (subset ? *subset : expansions_.family())
      .row_log_likelihoods({.first = 0, .count = padded_count}, trial_eta_.data(),
                           trial_factors_.data());
  for (Index i = 0; i < count; ++i) {
    const Index row = affected_rows_[i];
    const double remainder =
        expansions_.compute_remainder(row, trial_factors_[i], &trial_changes_[i], padded_count);
    trial_factors_[i] = compute_poisson_factor(remainder, bounds_[row]);
    trial_eta_[i] = trial_factors_[i] / factors_[row];
  }
  return sum_logs(std::span(trial_eta_.data(), count));
}

void DrawnRows::commit() {
  const Index count = std::ssize(affected_rows_), padded_count = kernels::pad_count(count);
  for (Index i = 0; i < count; ++i) factors_[affected_rows_[i]] = trial_factors_[i];
  for (Index k = 0; k < expansions_.family().predictor_count(); ++k) {
    for (Index i = 0; i < count; ++i)
      eta_changes_[k * expansions_.padded_count() + affected_rows_[i]] =
          trial_changes_[k * padded_count + i];
  }
}

SubsampledUpdates::SubsampledUpdates(const ControlVariates& source,
                                     IncrementalDensityFactory make_full, Vector& theta,
                                     Random& random, ExecutionContext& context)
    : source_(source),
      make_full_(std::move(make_full)),
      theta_(theta),
      random_(random),
      context_(context),
      sampler_(source),
      surrogate_(source.surrogate(), theta, context) {
  refresh();
}

void SubsampledUpdates::refresh() {
  full_.reset();
  redraw_rows();
}

// A Gibbs step. Outside, the rows are independent of the point, and are drawn only when needed.
void SubsampledUpdates::redraw_rows() {
  const Vector step = measure_step();
  if (is_inside(squared_distance_)) sampler_.draw_tilted_rows(step, choose_scale(source_), random_);
  reset_caches(step);
}

Vector SubsampledUpdates::measure_step() {
  Vector step = theta_ - source_.centre();
  metric_step_ = source_.metric().multiply(step, workspace_.doubles);
  squared_distance_ = step.dot(metric_step_);
  return step;
}

void SubsampledUpdates::reset_caches(const Vector& step) {
  if (is_inside(squared_distance_)) {
    full_.reset();
    surrogate_.reset(theta_);
    drawn_rows_.reset(source_, sampler_.rows(), choose_scale(source_), step);
  } else if (!full_) {
    full_ = make_full_(theta_, context_);
  }
}

bool SubsampledUpdates::try_move(Index parameter, double delta, double threshold) {
  constexpr Index min_moves_per_draw = 16;
  if (++move_count_ % std::max(theta_.size(), min_moves_per_draw) == 0) redraw_rows();
  const Step step{.parameter = parameter, .delta = delta};
  const auto metric_column = source_.metric().get_column(parameter);
  const double squared_distance =
      squared_distance_ + delta * (2 * metric_step_[parameter] + delta * metric_column[parameter]);
  if (is_inside(squared_distance) != is_inside(squared_distance_))
    return try_crossing(step, threshold);

  if (full_) {
    if (!full_->try_move(parameter, delta, threshold)) return false;
  } else {
    const double change = surrogate_.compute_change(step);
    if (!(change + drawn_rows_.compute_change(step) > threshold)) return false;
    surrogate_.commit(step);
    drawn_rows_.commit();
    theta_[parameter] += delta;
  }
  metric_step_ += delta * metric_column;
  squared_distance_ = squared_distance;
  return true;
}

// Delayed acceptance, in either direction: the surrogate rejects most steps that leave the region
// of the bounds, and only the others cost a full pass.
bool SubsampledUpdates::try_crossing(Step step, double threshold) {
  const bool is_entering = full_ != nullptr;
  if (is_entering) surrogate_.reset(theta_);
  if (!(surrogate_.compute_change(step) > threshold)) return false;

  Vector target = theta_;
  target[step.parameter] += step.delta;
  if (is_entering) sampler_.draw_rows(target - source_.centre(), choose_scale(source_), random_);
  const double inside = is_entering ? sampler_.sum_log_factors() : drawn_rows_.sum_log_factors();
  const double outside =
      compute_exact_log_weight(source_, is_entering ? theta_ : target, workspace_, context_);
  if (!((is_entering ? inside - outside : outside - inside) > -random_.draw_exponential()))
    return false;
  theta_ = target;
  reset_caches(measure_step());
  return true;
}

}  // namespace logitcore
