// Computations over all pairs of a row and a posterior draw, without storing the full matrix.
#pragma once

#include <span>

#include "design/design_matrix.hpp"
#include "families/predictor_transform.hpp"

namespace logitcore {

// The coefficients have a column for each logit of the first draw, then of the second, and so on.
// The offset, which may be null, is added to every logit.
struct PredictorDraws {
  const DesignMatrix& design;
  Index row_count;
  const double* offset;
  MatrixView coefficients;
  Index logit_count;

  Index draw_count() const { return coefficients.cols() / logit_count; }
  Index padded_draw_count() const { return kernels::pad_count(draw_count()); }
};

// Entry (i, j) is the sum over rows of `weights` times column i of `columns` times output j, with
// the outputs ordered by draw. Its progress counts draws, and that of the functions below rows.
Matrix sum_weighted_outputs(const PredictorDraws& draws, const PredictorTransform& transform,
                            const DesignMatrix& columns, const double* weights,
                            ExecutionContext& context);

// A column per row: for each output in turn, the mean and then each quantile. A row that holds NaN
// gives NaN.
Matrix summarize_predictions(const PredictorDraws& draws, const PredictorTransform& transform,
                             std::span<const double> probabilities, ExecutionContext& context);

// A column per row: elpd_loo, lpd and Pareto k, without the binomial coefficient.
Matrix compute_binomial_loo(const PredictorDraws& draws, const Link& link, VectorView successes,
                            VectorView trials, double relative_efficiency,
                            ExecutionContext& context);
Matrix compute_polytomous_loo(const PredictorDraws& draws, const PolytomousModel& model,
                              VectorView observed, double relative_efficiency,
                              ExecutionContext& context);

}  // namespace logitcore
