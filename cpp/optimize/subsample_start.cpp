#include "optimize/subsample_start.hpp"

#include <cmath>
#include <utility>

#include "linalg/cholesky.hpp"

namespace logitcore {
namespace {

// The subsample is the first `run_length` of every `run_spacing` rows, and so covers sorted data.
constexpr Index run_length = 128;
constexpr Index run_spacing = 4 * block_rows;
constexpr Index min_run_count = 16;
constexpr Index min_rows_per_parameter = 100;
constexpr int max_subsample_iterations = 8;
// The most that one standard error of one coefficient may move a linear predictor.
constexpr double max_eta_error = 0.5;

Derivatives differentiate_subsample(const GlmLikelihood& likelihood, VectorView theta,
                                    Index run_count, ExecutionContext& context) {
  const Index size = theta.size();
  const auto add_block = [&](RowRange block, Scratch<double>& scratch, double* sums) {
    if (block.first % run_spacing != 0) return;
    const RowRange rows{.first = block.first, .count = run_length};
    const auto terms = likelihood.differentiate_rows(theta, rows, Information::observed, scratch);
    sums[0] += terms.log_likelihood;
    likelihood.add_gradient(rows, terms.scores, sums + 1);
    likelihood.add_information(rows, terms.weights, sums + 1 + size);
  };
  const double cost = (likelihood.estimate_gradient_cost() + likelihood.estimate_gram_cost()) /
                      static_cast<double>(likelihood.row_count()) * run_length / run_spacing;
  const Vector sums =
      sum_over_blocks(run_count * run_spacing, cost, 1 + size + size * size, context, add_block);
  return {.value = sums[0],
          .gradient = sums.segment(1, size),
          .information = Matrix::Map(sums.data() + 1 + size, size, size)};
}

}  // namespace

std::optional<SubsampleStart> fit_subsample(const GlmLikelihood& likelihood, Vector start,
                                            ExecutionContext& context) {
  const Index run_count = (likelihood.row_count() + run_spacing - run_length) / run_spacing;
  if (run_count < min_run_count || run_count * run_length < min_rows_per_parameter * start.size())
    return std::nullopt;

  double last_value = -HUGE_VAL;
  for (int iteration = 0; iteration < max_subsample_iterations; ++iteration) {
    const Derivatives current = differentiate_subsample(likelihood, start, run_count, context);
    if (!(current.value > std::exchange(last_value, current.value))) return std::nullopt;
    const Cholesky factor(current.information, context);
    const Vector errors = factor.compute_inverse_factor(context).rowwise().norm();
    if (!(errors.array() * likelihood.column_max_abs().array() < max_eta_error).all())
      return std::nullopt;

    // At the maximum for all rows, the subsample's score statistic is about the parameter count.
    const Vector step = factor.solve(current.gradient);
    const bool is_within_noise = step.dot(current.gradient) < 3 * static_cast<double>(start.size());
    if (is_within_noise && iteration == 0) return std::nullopt;
    start += step;
    if (!is_within_noise) continue;
    const double scale =
        static_cast<double>(likelihood.row_count()) / static_cast<double>(run_count * run_length);
    return SubsampleStart{.point = std::move(start), .information = scale * current.information};
  }
  return std::nullopt;
}

}  // namespace logitcore
