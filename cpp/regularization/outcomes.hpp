#pragma once

#include <span>

#include "base/aligned.hpp"
#include "design/dense_columns.hpp"
#include "families/polytomous.hpp"

namespace logitcore {

// Weighted binomial outcomes, with one predictor, or multinomial ones, with a predictor per level.
// Unlike a `Family` it has no reference level, and rows of zero weight are held out.
class Outcomes {
 public:
  // `weights` has the columns (failures, successes) or, with `levels`, a single column.
  Outcomes(const Link& link, MatrixView weights, VectorView levels, Index level_count);

  Index predictor_count() const { return level_count_ == 0 ? 1 : level_count_; }
  bool is_multinomial() const { return level_count_ > 0; }
  double total_weight() const { return total_weight_; }
  Index row_count() const { return row_count_; }
  Index weight_column_count() const { return is_multinomial() ? 1 : 2; }
  Vector compute_row_weights() const;  // Padded.

  // The outcomes of `rows` alone, with these weights.
  Outcomes select_rows(std::span<const Index> rows, MatrixView weights) const;
  // The outcomes that remain once these weights are taken from `rows`.
  Outcomes subtract_rows(std::span<const Index> rows, MatrixView weights) const;

  double compute_min_frequency() const;  // Of the rarest outcome.
  // Limits the predictors, so that each outcome keeps about `min_probability`.
  void clip_predictors(Vectors<double> predictors, double min_probability) const;

  // Returns the log likelihood of `rows`. The vectors cover all padded rows. `curvatures` receives
  // a binomial row's observed information, or a multinomial row's probabilities.
  double differentiate(RowRange rows, Vectors<const double> predictors, Vectors<double> scores,
                       Vectors<double> curvatures) const;

 private:
  Matrix copy_weights() const;
  double differentiate_multinomial(RowRange rows, Vectors<const double> predictors,
                                   Vectors<double> scores, Vectors<double> probabilities) const;

  const Link* link_;
  Index level_count_;  // 0 if binomial.
  Index row_count_;
  Index height_;
  Buffer<double> weights_;
  Buffer<double> levels_;
  double total_weight_;
  bool is_binary_;
};

}  // namespace logitcore
