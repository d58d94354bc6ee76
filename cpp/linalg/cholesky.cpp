#include "linalg/cholesky.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/parallel.hpp"
#include "kernels/access.hpp"
#include "linalg/products.hpp"

namespace logitcore {
namespace {

// Larger matrices are halved recursively, so that `add_product` does most of the work.
constexpr Index max_unblocked_factor_size = 64;
constexpr Index max_unblocked_solve_size = 24;
// A triangular solve treats this many rows per task.
constexpr Index strip_height = 384;

Index get_first_half_size(Index size) { return kernels::pad_count(size / 2); }

// rows = rows L'^-1, where `inverse_diagonal` replaces the reciprocals of L's diagonal.
void solve_rows(MatrixView lower, VectorView inverse_diagonal, Eigen::Ref<Matrix> rows,
                ExecutionContext& context) {
  const Index size = lower.rows();
  if (size <= max_unblocked_solve_size ||
      std::max(size, rows.rows()) <= max_unblocked_factor_size) {
    for (Index j = 0; j < size; ++j) {
      rows.col(j).noalias() -= rows.leftCols(j) * lower.row(j).head(j).transpose();
      rows.col(j) *= inverse_diagonal[j];
    }
    return;
  }
  const Index head = get_first_half_size(size), tail = size - head;
  solve_rows(lower.topLeftCorner(head, head), inverse_diagonal.head(head), rows.leftCols(head),
             context);
  add_product(-1, rows.leftCols(head), lower.bottomLeftCorner(tail, head), rows.rightCols(tail),
              Entries::all, context);
  solve_rows(lower.bottomRightCorner(tail, tail), inverse_diagonal.tail(tail), rows.rightCols(tail),
             context);
}

void for_each_strip(Index row_count, ExecutionContext& context, const auto& visit) {
  parallel_for(context, (row_count + strip_height - 1) / strip_height, [&](Index strip) {
    visit(strip * strip_height, std::min(strip_height, row_count - strip * strip_height));
  });
}

// Both functions factorise `block` in place, and return the minimum relative pivot. They replace
// `scales`, the diagonal entries that the pivots are compared with, by the factor of each column
// below the block: the reciprocal of L's diagonal entry, or 0 if the pivot was raised.
double factorize_unblocked(Eigen::Ref<Matrix> block, Eigen::Ref<Vector> scales) {
  const Index size = block.rows();
  Eigen::Matrix<double, Eigen::Dynamic, 1, 0, max_unblocked_factor_size> row(size);
  double min_pivot = 1;
  for (Index j = 0; j < size; ++j) {
    auto column = block.col(j).tail(size - j);
    const double diagonal = std::max(Cholesky::min_diagonal, scales[j]);
    row.head(j) = block.row(j).head(j);
    column.noalias() -= block.bottomLeftCorner(size - j, j) * row.head(j);

    const double pivot = std::max(0.0, column[0] / diagonal);
    min_pivot = std::min(min_pivot, pivot);
    if (pivot > Cholesky::pivot_floor) {
      column /= std::sqrt(column[0]);
      scales[j] = 1 / column[0];
    } else {
      column.setZero();
      column[0] = std::sqrt(Cholesky::pivot_floor * diagonal);
      scales[j] = 0;
    }
  }
  return min_pivot;
}

double factorize_block(Eigen::Ref<Matrix> block, Eigen::Ref<Vector> scales,
                       ExecutionContext& context) {
  if (block.rows() <= max_unblocked_factor_size) return factorize_unblocked(block, scales);
  const Index head = get_first_half_size(block.rows()), tail = block.rows() - head;
  auto first = block.topLeftCorner(head, head), border = block.bottomLeftCorner(tail, head),
       second = block.bottomRightCorner(tail, tail);
  const double min_pivot = factorize_block(first, scales.head(head), context);
  for_each_strip(tail, context, [&](Index first_row, Index height) {
    solve_rows(first, scales.head(head), border.middleRows(first_row, height), context);
  });
  add_product(-1, border, border, second, Entries::lower, context);
  return std::min(min_pivot, factorize_block(second, scales.tail(tail), context));
}

}  // namespace

Cholesky::Cholesky(Matrix matrix) : lower_(std::move(matrix)) {
  ExecutionContext context(1);
  factorize(lower_.diagonal(), context);
}

Cholesky::Cholesky(Matrix matrix, ExecutionContext& context) : lower_(std::move(matrix)) {
  factorize(lower_.diagonal(), context);
}

Cholesky::Cholesky(Matrix matrix, const Vector& diagonal, ExecutionContext& context)
    : lower_(std::move(matrix)) {
  factorize(diagonal, context);
}

void Cholesky::factorize(Vector diagonal, ExecutionContext& context) {
  min_pivot_ = factorize_block(lower_, diagonal, context);
}

Matrix Cholesky::matrix() const {
  const Matrix factor = lower();
  Matrix product = Matrix::Zero(size(), size());
  ExecutionContext context(1);
  add_product(1, factor, factor, product, Entries::lower, context);
  return product.selfadjointView<Eigen::Lower>();
}

double Cholesky::compute_log_determinant() const {
  return 2 * lower_.diagonal().array().log().sum();
}

Vector Cholesky::solve(Vector right_side) const {
  solve_lower(right_side);
  solve_upper(right_side);
  return right_side;
}

void Cholesky::solve_lower(Eigen::Ref<Vector> right_side) const {
  lower_.triangularView<Eigen::Lower>().solveInPlace(right_side);
}

void Cholesky::solve_upper(Eigen::Ref<Vector> right_side) const {
  lower_.transpose().triangularView<Eigen::Upper>().solveInPlace(right_side);
}

Matrix Cholesky::compute_inverse_factor() const {
  ExecutionContext context(1);
  return compute_inverse_factor(context);
}

// R = L'^-1. A strip of its rows is zero up to the diagonal, so it needs only the rest of L.
Matrix Cholesky::compute_inverse_factor(ExecutionContext& context) const {
  Matrix factor = Matrix::Identity(size(), size());
  const Vector inverse_diagonal = lower_.diagonal().cwiseInverse();
  for_each_strip(size(), context, [&](Index first, Index height) {
    const Index width = size() - first;
    solve_rows(lower_.bottomRightCorner(width, width), inverse_diagonal.tail(width),
               factor.block(first, first, height, width), context);
  });
  return factor;
}

}  // namespace logitcore
