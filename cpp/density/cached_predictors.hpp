#pragma once

#include <span>
#include <vector>

#include "density/incremental_likelihood.hpp"

namespace logitcore {

class IndicatorColumns;

// The linear predictors of a point that moves a few parameters at a time. A step in a sparse
// column, such as a level's indicator, reads only that column's rows.
class CachedPredictors {
 public:
  // `indicators`, unless it is null, makes the steps that it supports.
  CachedPredictors(const GlmLikelihood& likelihood, ExecutionContext& context,
                   const IndicatorColumns* indicators = nullptr);

  void reset(const Vector& theta);
  // The change in the log likelihood.
  double compute_change(std::span<const Step> steps);
  // Applies the steps of the last `compute_change`.
  void commit(std::span<const Step> steps);

 private:
  bool is_indicator(std::span<const Step> steps) const;
  bool is_sparse(std::span<const Step> steps) const;
  double compute_dense_change(std::span<const Step> steps);
  double compute_sparse_change(Step step);
  void apply_steps(RowRange block, std::span<const Step> steps, double* out);
  double* get_block(RowRange block) { return eta_.data() + predictor_count_ * block.first; }
  double& get_eta(Index row, Index predictor);

  const GlmLikelihood& likelihood_;
  ExecutionContext& context_;
  const IndicatorColumns* indicators_;
  Index predictor_count_;
  Vector theta_;
  Buffer<double> eta_;  // Block by block.
  Buffer<double> trial_eta_;
  std::vector<Index> rows_;  // The entries of the last sparse step's column.
  std::vector<double> entries_;
  double value_ = 0;
  double change_ = 0;
  Index move_count_ = 0;
};

}  // namespace logitcore
