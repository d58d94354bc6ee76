#include "subsampling/partition_terms.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "base/parallel.hpp"
#include "linalg/cholesky.hpp"
#include "subsampling/weight_estimator.hpp"

namespace logitcore {

Vector compute_row_importances(const GlmLikelihood& likelihood, const Vector& centre,
                               const Matrix& covariance_factor, double min_sd,
                               ExecutionContext& context) {
  constexpr double max_importance = 1e3;  // A bound can be infinite.
  const auto bound = likelihood.family().make_third_derivative_bound();
  if (!bound) throw std::invalid_argument("the family has no remainder bound");
  const Index predictor_count = likelihood.family().predictor_count();
  Vector importances(likelihood.row_count());
  const auto visit = [&](RowRange block, Scratch<double>& scratch) {
    Matrix sds(block.count, bound->contrasts.rows());
    compute_contrast_sds(likelihood, bound->contrasts, covariance_factor, block, scratch,
                         {sds.data(), sds.rows(), sds.cols()});
    const RowDerivatives terms = likelihood.differentiate_rows(centre, block, Information::observed,
                                                               scratch, DerivativeOrder::first);
    // The bound at one large radius would not rank the rows of a separated level.
    auto out = importances.segment(block.first, block.count).setZero();
    Vector bounds(block.count);
    for (const double radius : {1, 2, 4}) {
      bound->evaluate(block, terms.eta, sds.data(), radius, bounds.data());
      out += std::exp(-radius * radius / 2) * bounds;
    }
    for (Index i = 0; i < block.count; ++i) {
      const double sd = sds.row(i).maxCoeff();
      double importance = out[i];
      // The scores distinguish the few events of a level from its other rows.
      for (Index k = 0; k < predictor_count; ++k) {
        const double score = terms.scores[k * block.count + i];
        importance += std::min(score * score, std::abs(score)) * sd * sd * sd;
      }
      const bool is_negligible = sd < min_sd && out[i] < min_sd * min_sd * min_sd;
      out[i] = is_negligible ? 0 : std::min(max_importance, importance);
    }
  };
  const double cost = likelihood.estimate_gram_cost() / static_cast<double>(importances.size());
  map_blocks(importances.size(), cost, context, visit);
  return importances;
}

Vector estimate_log_likelihoods(const GlmLikelihood& likelihood, MatrixView points,
                                const Ellipsoid& region, EstimateOptions options,
                                ExecutionContext& context) {
  auto bound = likelihood.family().make_third_derivative_bound();
  const Cholesky metric(region.precision);
  if (!bound || !(metric.min_pivot() > min_metric_pivot))
    return evaluate_in_parallel(likelihood, points, context);
  const ControlVariates source(likelihood, std::move(*bound), region.centre, metric.matrix(),
                               metric.compute_inverse_factor(),
                               {.max_row_bound = options.max_row_bound,
                                .includes_mean_slope = false,
                                .stores_directions = false,
                                .bound_factor = 1,
                                .min_max_distance = region.radius},
                               context);
  const double max_row_count =
      static_cast<double>(likelihood.row_count()) / options.random_row_cost;
  Vector values = evaluate_in_parallel(source.surrogate(), points, context);
  constexpr Index batch_size = 256;
  parallel_for(context, (points.cols() + batch_size - 1) / batch_size, [&](Index batch) {
    WeightEstimator estimator(source, max_row_count, context);
    Random random(options.seed, batch);
    for (Index i = batch * batch_size; i < std::min(points.cols(), (batch + 1) * batch_size); ++i) {
      context.throw_if_cancelled();
      values[i] += estimator.draw_log_weight(points.col(i), random);
    }
  });
  return values;
}

}  // namespace logitcore
