#include "optimize/preconditioner.hpp"

#include <algorithm>

#include "linalg/cholesky.hpp"

namespace logitcore {
namespace {

// A pivot costs one gradient to set up, and a vector over the parameters in every solve.
std::vector<Index> choose_pivots(const GlmLikelihood& likelihood) {
  const Index predictor_count = likelihood.family().predictor_count();
  const double entries_per_parameter =
      likelihood.entry_count() / static_cast<double>(likelihood.parameter_count());
  const Index max_count = std::max<Index>(
      1, static_cast<Index>(std::min(32.0, entries_per_parameter)) / predictor_count);
  std::vector<Index> pivots;
  for (Index k = 0; k < predictor_count; ++k) {
    const DesignMatrix& design = likelihood.design(k);
    for (Index j = 0, count = 0; j < design.column_count() && count < max_count; ++j) {
      if (!design.is_dense_column(j)) continue;
      pivots.push_back(likelihood.first_parameter(k) + j);
      ++count;
    }
  }
  return pivots;
}

// The information's columns `pivots`, and then its diagonal.
Matrix compute_pivot_columns(const GlmLikelihood& likelihood, VectorView theta,
                             const std::vector<Index>& pivots, ExecutionContext& context) {
  const Index size = theta.size(), count = std::ssize(pivots);
  const auto add_block = [&](RowRange rows, Scratch<double>& scratch, double* sums) {
    const double* weights =
        likelihood.differentiate_rows(theta, rows, Information::observed, scratch).weights;
    Matrix weighted(rows.count, count);
    for (Index k = 0; k < likelihood.family().predictor_count(); ++k) {
      for (Index i = 0; i < count; ++i) {
        const Index predictor = likelihood.get_predictor_index(pivots[i]);
        const std::optional<Index> pair = likelihood.find_weight_index(k, predictor);
        weighted.col(i).setZero();
        if (!pair) continue;
        // A dense column needs no scratch memory.
        const double* column = likelihood.view_column(pivots[i], scratch) + rows.first;
        weighted.col(i) = Vector::Map(weights + *pair * rows.count, rows.count)
                              .cwiseProduct(Vector::Map(column, rows.count));
      }
      double* out = sums + likelihood.first_parameter(k);
      likelihood.design(k).add_transpose_product(rows, view_vectors(weighted),
                                                 {.data = out, .count = count, .stride = size});
      likelihood.design(k).add_gram_diagonal(rows, weights + k * (k + 3) / 2 * rows.count,
                                             out + count * size);
    }
  };
  const double cost = likelihood.estimate_gradient_cost() * static_cast<double>(count + 2) /
                      static_cast<double>(likelihood.row_count());
  return sum_over_blocks(likelihood.row_count(), cost, size * (count + 1), context, add_block)
      .reshaped(size, count + 1);
}

}  // namespace

Preconditioner::Preconditioner(const GlmLikelihood& likelihood, const QuadraticPenalty& penalty,
                               VectorView theta, ExecutionContext& context)
    : pivots_(choose_pivots(likelihood)) {
  const Index count = std::ssize(pivots_);
  Matrix columns = compute_pivot_columns(likelihood, theta, pivots_, context);
  for (Index i = 0; i < count; ++i)
    columns.col(i) += penalty.multiply(Vector::Unit(theta.size(), pivots_[i]));
  const Vector diagonal = columns.col(count) + penalty.compute_diagonal();

  pivot_factor_ = Cholesky(columns(pivots_, Eigen::seqN(0, count))).compute_inverse_factor();
  loadings_ = columns.leftCols(count) * pivot_factor_;
  inverse_diagonal_ = (diagonal - loadings_.rowwise().squaredNorm())
                          .cwiseMax(Cholesky::pivot_floor * diagonal)
                          .cwiseMax(Cholesky::min_diagonal)
                          .cwiseInverse();
  inverse_diagonal_(pivots_).setZero();
}

Vector Preconditioner::solve(const Vector& right_side) const {
  const Vector whitened = pivot_factor_.transpose() * right_side(pivots_);
  Vector solution = (right_side - loadings_ * whitened).cwiseProduct(inverse_diagonal_);
  const Vector pivot_values = pivot_factor_ * (whitened - loadings_.transpose() * solution);
  solution(pivots_) = pivot_values;
  return solution;
}

}  // namespace logitcore
