#include "hierarchical/hierarchical_sampler.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "linalg/cholesky.hpp"
#include "mcmc/adaptation.hpp"

namespace logitcore::hierarchical {
namespace {

// The points at which a stage averages the rows' weights.
constexpr Index snapshot_count = 32;
constexpr Index min_snapshot_count = 6;
constexpr Index min_stage_length = 5;
constexpr Index max_window_length_after_stages = 64;
// The elimination stays frozen unless a scale of the border varies by more than this factor between
// these quantiles of the standard deviations.
constexpr double max_frozen_scale_ratio = 1.8;
constexpr double extreme_probability = 0.02;
// The limits on the cost of an exact elimination, in gradients of the likelihood.
constexpr double max_transient_elimination_cost = 2;
constexpr double max_elimination_cost = 100;
constexpr Index max_transient_effect_count = 1000;
// The weight of the previous scales, in draws.
constexpr double previous_scale_weight = 10;
// In quarter periods. The variances mix more slowly than the Gaussian's coordinates.
constexpr double min_duration = 1.2;
constexpr double max_duration = 4;
constexpr double max_lag_one_correlation = 0.35;
constexpr Index min_correlation_length = 25;
// A burn-in is too short to show rare divergences, so it counts these smaller energy errors, and
// takes more steps if they exceed this rate.
constexpr double unstable_energy_error = 8;
constexpr double max_unstable_rate = 0.003;

Vector sort_row(const Matrix& draws, Index row) {
  Vector values = draws.row(row);
  std::ranges::sort(values);
  return values;
}

double get_quantile(const Vector& sorted_values, double probability) {
  return sorted_values[std::lround(probability * static_cast<double>(sorted_values.size() - 1))];
}

// Near the median if the posterior reaches zero, and otherwise far below the draws.
double choose_sd_unit(const Vector& sorted_sds) {
  const double median = get_quantile(sorted_sds, 0.5);
  return std::max(median - 1.5 * get_quantile(sorted_sds, 0.1), 0.1 * median);
}

// The posterior standard deviation of each covariance parameter's coordinate if the effects were
// observed, which is a lower bound.
Vector compute_min_scales(const JointModel& model) {
  Vector scales(model.covariance_parameter_count());
  for (const TermLayout& layout : model.terms()) {
    const double count =
        static_cast<double>(layout.level_count()) + 2 * model.covariance_prior().lkj_concentration;
    auto term_scales = scales.segment(layout.first_covariance_parameter,
                                      count_covariance_parameters(layout.width()));
    term_scales.setConstant(1 / std::sqrt(count));
    term_scales.head(layout.width())
        .setConstant(1 / std::sqrt(2 * static_cast<double>(layout.level_count())));
  }
  return scales;
}

// Standard normal in the border's coordinates, and independent in the others.
Gaussian make_diagonal_metric(Index border_count, const Vector& mean, const Vector& scales) {
  Vector full_mean = Vector::Zero(border_count + mean.size());
  Vector diagonal = Vector::Ones(full_mean.size());
  full_mean.tail(mean.size()) = mean;
  diagonal.tail(mean.size()) = scales;
  return {full_mean, diagonal.asDiagonal().toDenseMatrix()};
}

// Relative to a gradient of the likelihood.
double estimate_elimination_cost(const JointModel& model) {
  const auto size = static_cast<double>(model.border_count() + 1);
  const auto entry_count = static_cast<double>(model.sparse_pattern().entry_count());
  const double cost =
      size * (100 * entry_count + 2 * size * static_cast<double>(model.sparse_count())) +
      30 * estimate_cholesky_cost(model.border_count());
  return cost / model.likelihood().estimate_gradient_cost();
}

}  // namespace

struct HierarchicalSampler::Stage {
  double length;  // Relative to the others.
  // The chains may still be approaching the posterior, so only the second half is used.
  bool is_transient = false;
  bool updates_metric = true;
  bool updates_duration = false;
  double ascent_tolerance = 0;
};

std::span<const HierarchicalSampler::Stage> HierarchicalSampler::list_stages() {
  static constexpr std::array<Stage, 10> stages = {
      {{.length = 6, .is_transient = true, .ascent_tolerance = 0.25},
       {.length = 8, .is_transient = true, .ascent_tolerance = 0.25},
       {.length = 12, .is_transient = true, .ascent_tolerance = 0.25},
       {.length = 18, .is_transient = true},
       {.length = 30, .is_transient = true},
       {.length = 76},
       {.length = 160},
       {.length = 70, .updates_metric = false, .updates_duration = true},
       {.length = 50, .updates_metric = false},
       {.length = 70, .updates_metric = false}}};
  return stages;
}

HierarchicalSampler::HierarchicalSampler(const JointModel& model, const Vector& fixed_effects,
                                         const SamplingOptions& options, bool sums_effects,
                                         std::vector<Chain>& chains, ExecutionContext& context)
    : model_(model),
      options_(options),
      sums_effects_(sums_effects),
      chains_(chains),
      likelihood_gradient_(model.likelihood().make_gradient_function(Precision::mixed)),
      remaining_burn_in_(options.schedule.burn) {
  // The chains' streams count up from zero.
  Random random(options.seed, UINT32_MAX);
  const InitialEstimate estimate = find_initial_estimate(model, fixed_effects, random, context);
  initialize_tuning(estimate, context);
  initialize_chains(estimate, context);
}

void HierarchicalSampler::initialize_tuning(const InitialEstimate& estimate,
                                            ExecutionContext& context) {
  const Vector& parameters = estimate.covariance_parameters;
  std::vector<SdCoordinate> sd_coordinates;
  for (const TermLayout& layout : model_.terms()) {
    for (Index j = 0; j < layout.width(); ++j) {
      const Index index = layout.first_covariance_parameter + j;
      sd_coordinates.push_back({.index = index, .unit = parameters[index] / 2});
    }
  }
  // The energy error grows with the dimension.
  const double dimension_factor =
      std::pow(static_cast<double>(model_.coefficient_count()) / 1000, 0.25);
  Vector mean = parameters;
  for (const auto [index, unit] : sd_coordinates) mean[index] = std::asinh(mean[index] / unit);
  tuning_ = std::make_unique<Tuning>(Tuning{
      .conditional = approximate_coefficients(model_, estimate.coefficients, parameters, context),
      .sd_coordinates = sd_coordinates,
      .metric = make_diagonal_metric(model_.border_count(), mean, compute_min_scales(model_)),
      .step_count = options_.hmc.initial_step_count * std::max(dimension_factor, 1.0),
      .duration = min_duration,
      .divergent_energy_error = unstable_energy_error});
  finish_burn_in_if_complete();
}

// A draw from the approximation can lie far up a steep side of the likelihood. So its deviation is
// halved until the decrease in the log likelihood is plausible.
void HierarchicalSampler::initialize_chains(const InitialEstimate& estimate,
                                            ExecutionContext& context) {
  const InitializationOptions& options = options_.initialization;
  const Index count = model_.coefficient_count(), size = model_.covariance_parameter_count();
  const auto evaluate = [&](const Vector& x) {
    return evaluate_in_parallel(model_.likelihood(), x, context)[0];
  };
  const double log_likelihood = evaluate(estimate.coefficients);
  const Vector scales = options.dispersion * compute_min_scales(model_);
  CoefficientMap map(model_, tuning_->conditional);
  for (Index index = 0; index < options_.chain_count; ++index) {
    Random random(options_.seed, index);
    Vector v(count), x(count), parameters(size);
    fill_normal(v, random);
    fill_normal(parameters, random);
    v.tail(model_.border_count()) *= options.dispersion;
    parameters.array() *= scales.array();
    for (const auto [j, unit] : tuning_->sd_coordinates)
      parameters[j] = estimate.covariance_parameters[j] * std::exp(parameters[j]);
    map.set_covariance_parameters(parameters.data());
    map.transform(v.data(), x.data());
    for (int halvings = 0; !(evaluate(x) >= log_likelihood - v.squaredNorm()); ++halvings) {
      if (halvings == options.max_halvings) break;
      x = (x + estimate.coefficients) / 2;
    }
    Vector position = Vector::Zero(size + count + (sums_effects_ ? model_.sparse_count() : 0));
    position.head(size) = parameters;
    write_coefficients(model_, x, position);
    chains_.push_back({.random = random, .position = position, .stats = SamplerStats(1)});
  }
}

std::unique_ptr<Transition> HierarchicalSampler::make_transition(std::span<Chain> chain_batch,
                                                                 ExecutionContext& context) const {
  return make_trajectories(model_, *tuning_, likelihood_gradient_, options_.hmc, chain_batch,
                           context);
}

void HierarchicalSampler::finish_burn_in_if_complete() {
  if (!is_adapted()) return;
  tuning_->ascent_tolerance = 0;
  tuning_->divergent_energy_error = options_.hmc.divergent_energy_error;
  tuning_->sums_effects = sums_effects_;
}

void HierarchicalSampler::start_stage() {
  const auto stages = list_stages().subspan(stage_index_);
  double total_length = 0;
  for (const Stage& stage : stages) total_length += stage.length;
  const Index length =
      std::lround(static_cast<double>(remaining_burn_in_) * stages.front().length / total_length);
  stage_length_ = std::clamp(length, min_stage_length, max_window_length);
  if (remaining_burn_in_ < stage_length_ + min_stage_length) stage_length_ = remaining_burn_in_;
  stage_draws_.resize(model_.covariance_parameter_count() + model_.border_count(),
                      stage_length_ * options_.chain_count);
  stage_stats_ = SamplerStats(1);
  snapshots_.clear();
  tuning_->ascent_tolerance = stages.front().ascent_tolerance;
}

// Windows cover the whole burn-in, so that the last `adapt` marks its end.
Index HierarchicalSampler::start_window(Index remaining) {
  if (stage_index_ == list_stages().size())
    return std::min(remaining, max_window_length_after_stages);
  if (completed_length_ == 0) start_stage();
  const Stage& stage = list_stages()[stage_index_];
  if (stage.is_transient && completed_length_ < stage_length_ / 2) return stage_length_ / 2;
  const Index window_count = std::max<Index>(snapshot_count / options_.chain_count, 2);
  return std::min(stage_length_ - completed_length_,
                  (stage_length_ + window_count - 1) / window_count);
}

void HierarchicalSampler::adapt(const Window& window, ExecutionContext& context) {
  const Index length = window.draws.cols() / window.chain_count;
  remaining_burn_in_ -= length;
  finish_burn_in_if_complete();
  if (stage_index_ == list_stages().size()) return;

  const Stage& stage = list_stages()[stage_index_];
  for (Index c = 0; c < window.chain_count; ++c) {
    stage_draws_.middleCols(c * stage_length_ + completed_length_, length) =
        window.draws.block(0, c * length, stage_draws_.rows(), length);
    if (stage.updates_metric && c < snapshot_count)
      read_coefficients(model_, chains_[c].position,
                        snapshots_.emplace_back(model_.coefficient_count()));
  }
  stage_stats_ += window.stats;
  completed_length_ += length;
  if (completed_length_ == stage_length_) finish_stage(stage, context);
}

void HierarchicalSampler::finish_stage(const Stage& stage, ExecutionContext& context) {
  adapt_step_count(stage);
  if (stage.updates_duration && stage_length_ >= min_correlation_length) adapt_duration();
  if (stage.updates_metric && !is_adapted()) {
    const Index length = stage.is_transient ? (stage_length_ + 1) / 2 : stage_length_;
    Matrix draws(stage_draws_.rows(), length * options_.chain_count);
    for (Index c = 0; c < options_.chain_count; ++c)
      draws.middleCols(c * length, length) =
          stage_draws_.middleCols((c + 1) * stage_length_ - length, length);
    adapt_conditional(stage, draws, context);
    adapt_metric(stage, draws);
  }
  completed_length_ = 0;
  ++stage_index_;
}

void HierarchicalSampler::adapt_step_count(const Stage& stage) {
  const double target_rate = options_.hmc.target_rejection_rate;
  const auto count = static_cast<double>(stage_stats_.proposal_count);
  const double rejection_rate =
      (count - stage_stats_.accepted_counts[0] + target_rate) / (count + 1);
  double factor = rejection_rate > 0.7 ? 3 : std::sqrt(rejection_rate / target_rate);
  const double step_count = std::ceil(tuning_->step_count);
  if (const double rate = static_cast<double>(stage_stats_.divergence_count) / count;
      !stage.is_transient && rate > max_unstable_rate) {
    const double increase = std::min(std::pow(rate / max_unstable_rate, 0.3), 2.0);
    factor = std::max(factor, increase);
    // The early metrics' instabilities say little about the last one.
    if (!stage.updates_metric) min_step_count_ = step_count * increase;
  }
  // The final step size is never larger than one that was tested.
  const double min_factor = is_adapted() || stage_index_ + 1 == list_stages().size() ? 1 : 0.6;
  tuning_->step_count =
      std::min(std::max(step_count * std::max(factor, min_factor), min_step_count_), 1e6);
}

// A slow direction turns by the angle acos(correlation) in one accepted trajectory.
void HierarchicalSampler::adapt_duration() {
  const double acceptance_rate = std::max(stage_stats_.compute_acceptance_rates()[0], 0.5);
  const double correlation =
      1 - (1 - compute_lag_one_correlation(stage_draws_, options_.chain_count).maxCoeff()) /
              acceptance_rate;
  if (correlation <= max_lag_one_correlation) return;
  const double factor = std::min(std::numbers::pi / 2 / std::acos(std::min(correlation, 0.99)),
                                 max_duration / tuning_->duration);
  tuning_->duration *= factor;
  tuning_->step_count *= factor;
  min_step_count_ *= factor;
}

void HierarchicalSampler::adapt_conditional(const Stage& stage, const Matrix& draws,
                                            ExecutionContext& context) {
  // An approximation at a chain's current point is too accurate there. Every trajectory from it
  // would have a positive energy error, which grows with the number of effects.
  Vector current(model_.coefficient_count());
  for (const Chain& chain : chains_) {
    read_coefficients(model_, chain.position, current);
    std::erase(snapshots_, current);
  }
  if (std::ssize(snapshots_) < min_snapshot_count) return;
  Matrix points(model_.coefficient_count(), std::ssize(snapshots_));
  for (Index k = 0; k < points.cols(); ++k) points.col(k) = snapshots_[k];
  const QuadraticModel quadratic(model_, points, context);
  const auto freeze_at = [&](double probability) {
    Vector parameters = draws.topRows(model_.covariance_parameter_count()).rowwise().mean();
    for (const auto [index, unit] : tuning_->sd_coordinates)
      parameters[index] = get_quantile(sort_row(draws, index), probability);
    return std::pair(ConditionalGaussian::make_frozen(model_, quadratic, parameters, context),
                     parameters);
  };
  auto [frozen, parameters] = freeze_at(0.5);
  const auto compute_border_scales = [&](double probability) {
    const ConditionalGaussian gaussian = freeze_at(probability).first;
    CoefficientMap map(model_, gaussian);
    map.set_covariance_parameters(parameters.data());
    return map.get_border_scales();
  };

  bool is_exact = false;
  if (model_.hierarchies().size() == 1) {
    const double cost = estimate_elimination_cost(model_);
    is_exact = stage.is_transient
                   ? cost <= max_transient_elimination_cost &&
                         model_.sparse_count() <= max_transient_effect_count
                   : cost <= max_elimination_cost &&
                         compute_border_scales(1 - extreme_probability)
                                 .cwiseQuotient(compute_border_scales(extreme_probability))
                                 .maxCoeff() > max_frozen_scale_ratio;
  }
  tuning_->conditional =
      is_exact ? ConditionalGaussian::make_exact(model_, quadratic) : std::move(frozen);
}

void HierarchicalSampler::adapt_metric(const Stage& stage, const Matrix& draws) {
  const Index size = model_.covariance_parameter_count(), border_count = model_.border_count();
  Vector scales(size);
  for (Index j = 0; j < size; ++j)
    scales[j] = tuning_->metric.covariance_factor().row(border_count + j).norm();
  for (auto& [index, unit] : tuning_->sd_coordinates) {
    const Vector sds = sort_row(draws, index);
    const double median = get_quantile(sds, 0.5);
    const double previous_unit = std::exchange(unit, choose_sd_unit(sds));
    scales[index] *= std::hypot(median, previous_unit) / std::hypot(median, unit);
  }
  Matrix coordinates(draws.rows(), draws.cols());
  for (Index k = 0; k < draws.cols(); ++k)
    coordinates.col(k).tail(size) = tuning_->convert_to_coordinates(draws.col(k).head(size));
  const Vector mean = coordinates.bottomRows(size).rowwise().mean();
  for (Index j = 0; j < size; ++j) {
    const double squares = (coordinates.row(border_count + j).array() - mean[j]).square().sum();
    scales[j] = std::sqrt((squares + previous_scale_weight * scales[j] * scales[j]) /
                          (static_cast<double>(draws.cols()) + previous_scale_weight));
  }
  const Gaussian diagonal =
      make_diagonal_metric(border_count, mean, scales.cwiseMax(compute_min_scales(model_) / 2));
  if (stage.is_transient) {
    tuning_->metric = Gaussian(diagonal);
    return;
  }

  CoefficientMap map(model_, tuning_->conditional);
  for (Index k = 0; k < draws.cols(); ++k) {
    map.set_covariance_parameters(draws.col(k).data());
    map.whiten_border(draws.col(k).data() + size, coordinates.col(k).data());
  }
  tuning_->metric = match_moments(
      diagonal, {.draws = coordinates, .chain_count = options_.chain_count, .stats = stage_stats_},
      options_.moments);
}

}  // namespace logitcore::hierarchical
