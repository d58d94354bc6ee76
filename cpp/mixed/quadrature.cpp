#include "mixed/quadrature.hpp"

#include <array>

namespace logitcore {
namespace {

using GroupValues = Eigen::ArrayXd;
using BlockValues = std::array<double, block_rows>;

// A group's integrand at one value of its effect.
struct Integrand {
  GroupValues log_value;
  GroupValues slope;       // Of the logarithm, by the effect.
  GroupValues score_sums;  // Of the rows' scores times their covariate.
};

// Also writes each row's score.
Integrand evaluate_integrand(ConditionalModes& modes, const Vector& effects, double sd,
                             Vector& scores, const ExecutionContext& context) {
  const MixedModel& model = modes.model();
  GroupValues log_value = -effects.array().square() / 2, sums = GroupValues::Zero(effects.size());
  alignas(cache_line_bytes) BlockValues eta, values;
  for_each_block(model.fixed.all_rows(), context, [&](RowRange rows) {
    double* score = scores.data() + rows.first;
    model.outcomes->compute_terms(
        modes.predict(rows, modes.compute_loadings(rows), effects, eta.data()),
        {.value = values.data(), .score = score, .weight = nullptr, .weight_slope = nullptr});
    const std::int32_t* groups = model.random.effects(0, rows);
    const double* covariate = model.random.covariate(0, rows);
    for_each_row_interleaved(rows, [&](Index i) {
      log_value[groups[i]] += values[i];
      sums[groups[i]] += covariate[i] * score[i];
    });
  });
  return {
      .log_value = std::move(log_value), .slope = sd * sums - effects.array(), .score_sums = sums};
}

void add_threshold_gradient(ConditionalModes& modes, const Vector& effects,
                            const GroupValues& probabilities, double* gradient,
                            const ExecutionContext& context) {
  const MixedModel& model = modes.model();
  BlockValues eta, coefficients;
  for_each_block(model.fixed.all_rows(), context, [&](RowRange rows) {
    const std::int32_t* groups = model.random.effects(0, rows);
    for (Index i = 0; i < rows.count; ++i) coefficients[i] = probabilities[groups[i]];
    model.outcomes->add_threshold_gradient(
        modes.predict(rows, modes.compute_loadings(rows), effects, eta.data()),
        {.value = coefficients.data()}, gradient);
  });
}

}  // namespace

// Each integrand is divided by its maximum, at the mode, so that none overflows.
QuadratureSums integrate_effects(ConditionalModes& modes, const Vector& sds,
                                 const QuadratureRule& rule, const ExecutionContext& context) {
  const MixedModel& model = modes.model();
  const Index row_count = model.fixed.row_count(), group_count = sds.size();
  const Index threshold_count = model.outcomes->threshold_count();
  const std::int32_t* groups = model.random.effects(0, model.fixed.all_rows());
  const double sd = modes.parameters()[model.first_factor_entry()];
  const auto get_effects = [&](Index k) -> Vector { return modes.modes() + rule.nodes[k] * sds; };

  Vector scores(row_count), mean_scores = Vector::Zero(row_count);
  const GroupValues log_maximum =
      evaluate_integrand(modes, modes.modes(), sd, scores, context).log_value;
  GroupValues total = GroupValues::Zero(group_count);
  GroupValues by_factor = total, by_mode = total, by_sd = total;
  std::vector<GroupValues> masses;  // By node, for the thresholds.
  for (Index k = 0; k < rule.nodes.size(); ++k) {
    const Vector effects = get_effects(k);
    const Integrand integrand = evaluate_integrand(modes, effects, sd, scores, context);
    GroupValues mass = (integrand.log_value - log_maximum + rule.log_weights[k]).exp();
    mass = (mass > 1e-100).select(mass, 0);  // A far node's scores can be huge.
    total += mass;
    by_factor += mass * integrand.score_sums * effects.array();
    by_mode += mass * integrand.slope;
    by_sd += mass * integrand.slope * rule.nodes[k];
    for (Index i = 0; i < row_count; ++i) mean_scores[i] += mass[groups[i]] * scores[i];
    if (threshold_count > 0) masses.push_back(std::move(mass));
  }

  const GroupValues normalizer = total.inverse();
  for (Index i = 0; i < row_count; ++i) mean_scores[i] *= normalizer[groups[i]];
  Vector gradient = Vector::Zero(threshold_count + 1);
  for (Index k = 0; k < std::ssize(masses); ++k)
    add_threshold_gradient(modes, get_effects(k), masses[k] * normalizer, gradient.data(), context);
  gradient[threshold_count] = (by_factor * normalizer).sum();
  return {.log_correction = total.log().sum(),
          .gradient = std::move(gradient),
          .mean_scores = std::move(mean_scores),
          .by_mode = by_mode * normalizer,
          .by_log_sd = 1 + sds.array() * by_sd * normalizer};
}

}  // namespace logitcore
