#include "mixed/sparse_cholesky.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "linalg/products.hpp"

namespace logitcore {
namespace {

// The time of a multiplication in a sparse column, relative to one in the dense kernel.
constexpr Index sparse_cost_ratio = 16;

}  // namespace

FillPattern::FillPattern(Index size, Index min_sparse_count,
                         const std::function<void(Index, std::vector<std::int32_t>&)>& list_rows)
    : size_(size) {
  // A column has its own rows and those of its children in the elimination tree.
  std::vector<Index> first_child(size, -1), next_sibling(size, -1), last_listed_in(size, -1);
  std::vector<std::int32_t> listed;
  for (Index column = 0; column < size && std::ssize(rows_) <= max_sparse_entries; ++column) {
    listed.clear();
    list_rows(column, listed);
    for (Index child = first_child[column]; child >= 0; child = next_sibling[child])
      listed.insert(listed.end(), rows(child).begin() + 1, rows(child).end());
    std::erase_if(listed,
                  [&](Index row) { return std::exchange(last_listed_in[row], column) == column; });
    const Index count = std::ssize(listed), remaining = size - column;
    if (column >= min_sparse_count && sparse_cost_ratio * count * count > remaining * remaining)
      break;
    std::ranges::sort(listed);
    if (count > 0) next_sibling[column] = std::exchange(first_child[listed[0]], column);
    rows_.insert(rows_.end(), listed.begin(), listed.end());
    column_starts_.push_back(std::ssize(rows_));
  }
  if (dense_size() > max_dense_size) throw std::overflow_error("the Cholesky factor is too large");
}

double FillPattern::estimate_cost() const {
  double cost = estimate_cholesky_cost(dense_size());
  for (Index column = 0; column < sparse_count(); ++column)
    cost += sparse_cost_ratio * std::pow(static_cast<double>(rows(column).size() + 1), 2) / 2;
  return cost;
}

Index FillPattern::find_position(Index row, Index column) const {
  if (row == column) return row;
  if (row < column) std::swap(row, column);
  if (column >= sparse_count()) return find_dense_position(row, column);
  const auto candidates = rows(column);
  return column_start(column) + (std::ranges::lower_bound(candidates, row) - candidates.begin());
}

double* SparseCholesky::reset_to_identity() {
  values_.head(pattern_.size()).setOnes();
  values_.tail(values_.size() - pattern_.size()).setZero();
  return values_.data();
}

void SparseCholesky::factorize(ExecutionContext& context) {
  double* values = values_.data();
  for (Index column = 0; column < pattern_.sparse_count(); ++column) {
    const auto rows = pattern_.rows(column);
    double* entries = values + pattern_.column_start(column);
    for (Index a = 0; a < std::ssize(rows); ++a) {
      const double multiplier = entries[a] / values[column];
      values[rows[a]] -= multiplier * entries[a];
      pattern_.for_each_later_row(
          rows, a, [&](Index b, Index position) { values[position] -= multiplier * entries[b]; });
      entries[a] = multiplier;
    }
    context.throw_if_cancelled();
  }
  const Index size = pattern_.dense_size();
  if (size == 0) return;
  Matrix block = Matrix::Map(values + pattern_.dense_start(), size, size);
  block.diagonal() = values_.segment(pattern_.sparse_count(), size);
  dense_ = Cholesky(std::move(block), context);
}

double SparseCholesky::compute_log_determinant() const {
  return values_.head(pattern_.sparse_count()).array().log().sum() +
         (pattern_.dense_size() > 0 ? dense_.compute_log_determinant() : 0);
}

Vector SparseCholesky::solve(Vector right_side) const {
  double* x = right_side.data();
  const Index sparse_count = pattern_.sparse_count(), dense_size = pattern_.dense_size();
  for (Index column = 0; column < sparse_count; ++column) {
    const double* entry = values_.data() + pattern_.column_start(column);
    for (const Index row : pattern_.rows(column)) x[row] -= *entry++ * x[column];
  }
  right_side.head(sparse_count).array() /= values_.head(sparse_count).array();
  if (dense_size > 0) right_side.tail(dense_size) = dense_.solve(right_side.tail(dense_size));
  for (Index column = sparse_count - 1; column >= 0; --column) {
    const double* entry = values_.data() + pattern_.column_start(column);
    double sum = 0;
    for (const Index row : pattern_.rows(column)) sum += *entry++ * x[row];
    x[column] -= sum;
  }
  return right_side;
}

Vector SparseCholesky::compute_selected_inverse(ExecutionContext& context) const {
  Vector result = Vector::Zero(values_.size());
  double* inverse = result.data();
  if (const Index size = pattern_.dense_size(); size > 0) {
    const Matrix factor = dense_.compute_inverse_factor(context);
    Eigen::Map<Matrix> block(inverse + pattern_.dense_start(), size, size);
    add_product(1, factor, factor, block, Entries::lower, context);
    result.segment(pattern_.sparse_count(), size) = block.diagonal();
  }
  for (Index column = pattern_.sparse_count() - 1; column >= 0; --column) {
    const auto rows = pattern_.rows(column);
    const double* multipliers = values_.data() + pattern_.column_start(column);
    double* entries = inverse + pattern_.column_start(column);
    double diagonal = 1 / values_[column];
    for (Index a = 0; a < std::ssize(rows); ++a) {
      const double multiplier = multipliers[a];
      double sum = inverse[rows[a]] * multiplier;
      pattern_.for_each_later_row(rows, a, [&](Index b, Index position) {
        const double value = inverse[position];
        sum += value * multipliers[b];
        entries[b] -= value * multiplier;
      });
      entries[a] -= sum;
      diagonal -= multiplier * entries[a];
    }
    inverse[column] = diagonal;
  }
  return result;
}

}  // namespace logitcore
