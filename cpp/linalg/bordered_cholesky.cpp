#include "linalg/bordered_cholesky.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace logitcore {

BorderedCholesky::BorderedCholesky(BorderedMatrix matrix, ExecutionContext& context)
    : partition_(std::move(matrix.partition)),
      diagonal_(std::move(matrix.diagonal)),
      border_(std::move(matrix.border)),
      downdates_(std::move(matrix.downdates)) {
  constexpr double min_entry = Cholesky::pivot_floor * Cholesky::min_diagonal;
  for (double& entry : diagonal_) {
    min_pivot_ = std::min(min_pivot_, std::max(0.0, entry / Cholesky::min_diagonal));
    entry = std::max(min_entry, entry);
  }
  const Vector corner_diagonal = matrix.corner.diagonal();
  if (partition_) add_border_gram(-1, matrix.corner, context);
  schur_ = Cholesky(std::move(matrix.corner), corner_diagonal, context);
  min_pivot_ = std::min(min_pivot_, schur_.min_pivot());

  const Index count = downdates_.cols();
  inverse_updates_.resize(size(), count);
  if (count == 0) return;
  for (Index k = 0; k < count; ++k) inverse_updates_.col(k) = solve_bordered(downdates_.col(k));
  capacitance_ = Cholesky(
      Matrix::Identity(count, count) - downdates_.transpose().lazyProduct(inverse_updates_),
      Vector::Ones(count), context);
  inverse_updates_ = inverse_updates_.lazyProduct(capacitance_.compute_inverse_factor()).eval();
  min_pivot_ = std::min(min_pivot_, capacitance_.min_pivot());
}

void BorderedCholesky::add_border_gram(double scale, Matrix& out,
                                       const ExecutionContext& context) const {
  Vector weights = Vector::Zero(border_->row_count());
  weights.head(diagonal_.size()) = scale / diagonal_.array();
  for_each_block(border_->all_rows(), context, [&](RowRange rows) {
    border_->add_gram(rows, *border_, &weights[rows.first], out.data(), out.rows());
  });
}

double BorderedCholesky::compute_log_determinant() const {
  return schur_.compute_log_determinant() + diagonal_.array().log().sum() +
         capacitance_.compute_log_determinant();
}

Vector BorderedCholesky::solve_bordered(Vector right_side) const {
  if (!partition_) return schur_.solve(std::move(right_side));
  const std::span eliminated(partition_->eliminated), retained(partition_->retained);
  ExecutionContext context(1);
  Vector padded = Vector::Zero(border_->row_count());
  auto values = padded.head(diagonal_.size());
  values = right_side(eliminated).cwiseQuotient(diagonal_);
  const Vector solution =
      schur_.solve(right_side(retained) - border_->transpose_matvec(padded.data(), context));
  border_->multiply(solution, nullptr, padded.data(), context);
  right_side(eliminated) = (right_side(eliminated) - values).cwiseQuotient(diagonal_).eval();
  right_side(retained) = solution;
  return right_side;
}

Vector BorderedCholesky::solve(Vector right_side) const {
  if (inverse_updates_.cols() == 0) return solve_bordered(std::move(right_side));
  const Vector loadings = inverse_updates_.transpose() * right_side;
  return solve_bordered(std::move(right_side)) + inverse_updates_ * loadings;
}

// Given the retained variables x, the eliminated ones are independent, with the means
// -diag(diagonal)^-1 border x.
CovarianceFactor BorderedCholesky::compute_covariance_factor(ExecutionContext& context) const {
  Matrix factor = schur_.compute_inverse_factor(context);
  if (!partition_) return {.shared = std::move(factor), .independent_sds = {}};
  const std::span eliminated(partition_->eliminated);
  CovarianceFactor result{.shared = Matrix(size(), dense_size() + inverse_updates_.cols()),
                          .independent_sds = Vector::Zero(size())};
  result.independent_sds(eliminated) = diagonal_.cwiseSqrt().cwiseInverse();
  result.shared.rightCols(inverse_updates_.cols()) = inverse_updates_;
  auto columns = result.shared.leftCols(dense_size());
  columns(std::span(partition_->retained), Eigen::all) = factor;

  const auto fill_rows = [&](RowRange rows, Scratch<double>& scratch) {
    auto products =
        Matrix::Map(scratch.reserve(rows.count * dense_size()), rows.count, dense_size());
    border_->multiply(rows, view_vectors(factor), nullptr, view_vectors(products));
    const Index end = std::min(rows.first + rows.count, diagonal_.size());
    for (Index j = 0; j < dense_size(); ++j) {
      for (Index i = rows.first; i < end; ++i)
        columns(eliminated[i], j) = -products(i - rows.first, j) / diagonal_[i];
    }
  };
  const double cost = border_->entry_count() * static_cast<double>(dense_size());
  map_blocks(border_->row_count(), cost / static_cast<double>(border_->row_count()), context,
             fill_rows);
  return result;
}

Matrix BorderedCholesky::matrix() const {
  Matrix corner = schur_.matrix();
  if (!partition_) return corner;
  const std::span eliminated(partition_->eliminated), retained(partition_->retained);
  add_border_gram(1, corner, ExecutionContext(1));
  Matrix border(diagonal_.size(), dense_size());
  border_->copy_columns(RowRange{.first = 0, .count = border.rows()}, view_vectors(border));

  Matrix result = Matrix::Zero(size(), size());
  result.diagonal()(eliminated) = diagonal_;
  result(eliminated, retained) = border;
  result(retained, eliminated) = border.transpose();
  result(retained, retained) = Matrix(corner.selfadjointView<Eigen::Lower>());
  for (const auto& vector : downdates_.colwise()) result.noalias() -= vector * vector.transpose();
  return result;
}

Matrix BorderedCholesky::compute_inverse_factor() const {
  ExecutionContext context(1);
  return compute_inverse_factor(context);
}

Matrix BorderedCholesky::compute_inverse_factor(ExecutionContext& context) const {
  CovarianceFactor factor = compute_covariance_factor(context);
  if (!partition_) return std::move(factor.shared);
  const Index update_count = inverse_updates_.cols();
  Matrix result = Matrix::Zero(size(), size() + update_count);
  result.diagonal() = factor.independent_sds;
  result(Eigen::all, std::span(partition_->retained)) = factor.shared.leftCols(dense_size());
  result.rightCols(update_count) = inverse_updates_;
  return result;
}

}  // namespace logitcore
