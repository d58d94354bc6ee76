#include "mixed/conditional_modes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "optimize/line_search.hpp"

namespace logitcore {

ConditionalModes::ConditionalModes(const MixedModel& model)
    : model_(model),
      fixed_predictor_(model.fixed.row_count()),
      information_(model.random.pattern()),
      loadings_(model.random.covariate_count() * block_rows) {}

bool ConditionalModes::find(const Vector& parameters, Vector start, ExecutionContext& context) {
  constexpr int max_iterations = 200;
  constexpr double max_final_step = 3e-3, max_final_step_ratio = 0.03;
  constexpr double max_final_mean_square =
      1e-5;                                 // Of the step, in conditional standard deviations.
  constexpr double negligible_step = 1e-8;  // Its gain is below the value's rounding error.

  parameters_ = parameters;
  modes_ = std::move(start);
  model_.fixed.multiply(parameters.head(model_.first_threshold()),
                        model_.offset.empty() ? nullptr : model_.offset.data(),
                        fixed_predictor_.data(), context);
  differentiate(modes_, context);
  double tolerance = 0;
  for (int iteration = 0; iteration < max_iterations && std::isfinite(value_); ++iteration) {
    information_.factorize(context);
    step_ = information_.solve(gradient_);
    const double length = step_.lpNorm<Eigen::Infinity>();
    const double mean_square = gradient_.dot(step_) / static_cast<double>(step_.size());
    if (length < tolerance && mean_square < max_final_mean_square) return true;
    if (iteration == 0)
      tolerance = std::clamp(max_final_step_ratio * length, negligible_step, max_final_step);
    const double min_value = value_ - 100 * relative_rounding_error * (1 + std::abs(value_));
    const auto try_step = [&](const Vector& change) {
      differentiate(modes_ + change, context);
      if (!(value_ >= min_value) && length > negligible_step) return false;
      modes_ += change;
      return true;
    };
    if (!std::isfinite(length) || !halve_until_accepted(modes_, step_, try_step)) break;
  }
  return false;
}

EffectSummary ConditionalModes::summarize(ExecutionContext& context) {
  const Vector inverse = information_.compute_selected_inverse(context);
  std::vector<Matrix> tables;
  for (const auto& term : model_.random.terms()) {
    const Index size = term.covariate_count;
    double* out = tables.emplace_back(size + size * size, term.level_count).data();
    for (Index level = 0; level < term.level_count; ++level) {
      const Index first = term.first_effect + level * size;
      out = std::copy_n(modes_.data() + first, size, out);
      for (Index a = first; a < first + size; ++a) {
        for (Index b = first; b < first + size; ++b)
          *out++ = inverse[model_.random.pattern().find_position(a, b)];
      }
    }
  }
  Vector variances(model_.fixed.row_count());
  Buffer<double> scratch(loadings_.size());
  for_each_block(model_.fixed.all_rows(), context, [&](RowRange rows) {
    variances.segment(rows.first, rows.count) = model_.random.compute_leverages(
        rows, compute_loadings(rows), inverse.data(), scratch.data());
  });
  return {.terms = std::move(tables), .row_variances = std::move(variances)};
}

const double* ConditionalModes::compute_loadings(RowRange rows) {
  model_.random.compute_loadings(rows, parameters_.data() + model_.first_factor_entry(),
                                 loadings_.data());
  return loadings_.data();
}

PredictorBlock ConditionalModes::predict(RowRange rows, const double* loadings,
                                         const Vector& effects, double* eta) const {
  std::copy_n(fixed_predictor_.data() + rows.first, rows.count, eta);
  model_.random.add_product(rows, loadings, effects.data(), eta);
  return {.rows = rows, .eta = eta, .thresholds = parameters_.data() + model_.first_threshold()};
}

void ConditionalModes::differentiate(const Vector& effects, ExecutionContext& context) {
  value_ = -effects.squaredNorm() / 2;
  gradient_ = -effects;
  double* information = information_.reset_to_identity();
  alignas(cache_line_bytes) std::array<double, block_rows> eta, score, weight;
  for_each_block(model_.fixed.all_rows(), context, [&](RowRange rows) {
    const double* loadings = compute_loadings(rows);
    value_ += model_.outcomes->differentiate(predict(rows, loadings, effects, eta.data()),
                                             score.data(), weight.data());
    model_.random.add_derivatives(rows, loadings, score.data(), weight.data(), gradient_.data(),
                                  information);
  });
}

}  // namespace logitcore
