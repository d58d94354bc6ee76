#include "regularization/hessian_cache.hpp"

#include <algorithm>
#include <utility>

#include "base/memory.hpp"
#include "linalg/cholesky.hpp"

namespace logitcore {

HessianCache::HessianCache(const SmoothLoss& loss)
    : loss_(loss), curvatures_(1, 1), slots_(loss.problem().coordinate_count(), -1) {}

void HessianCache::clear() {
  for (const Index coordinate : coordinates_) slots_[coordinate] = -1;
  coordinates_.clear();
}

void HessianCache::extend(std::span<const Index> coordinates) {
  if (coordinates.empty()) return;
  const PathProblem& problem = loss_.problem();
  const Index old_size = size(), added_count = std::ssize(coordinates);
  if (old_size == 0) curvatures_ = loss_.curvatures();
  Coordinates previous = coordinates_;
  std::ranges::sort(previous);
  for (const Index coordinate : coordinates) {
    slots_[coordinate] = static_cast<std::int32_t>(size());
    coordinates_.push_back(coordinate);
  }
  if (size() > matrix_.rows()) {
    const Index capacity = size() + size() / 4;
    check_memory(4.0 * static_cast<double>(capacity * capacity), "the active set's Hessian");
    Matrix larger(capacity, capacity);
    larger.topLeftCorner(old_size, old_size) = matrix_.topLeftCorner(old_size, old_size);
    matrix_ = std::move(larger);
  }
  if (problem.has_constraints()) {  // No block covers the slack coordinates.
    matrix_.block(0, old_size, size(), added_count).setZero();
    matrix_.block(old_size, 0, added_count, size()).setZero();
  }
  for (Index l = 0; l < problem.predictor_count; ++l) {
    const auto columns = problem.select_predictor(coordinates, l);
    for (Index k = 0; k < problem.predictor_count; ++k) {
      compute_block(problem.select_predictor(previous, k), k, columns, l);
      if (k <= l) compute_block(problem.select_predictor(coordinates, k), k, columns, l);
    }
  }
  add_constraint_terms(old_size);
}

DesignMatrix HessianCache::select_columns(std::span<const Index> coordinates, Index k) const {
  const PathProblem& problem = loss_.problem();
  return problem.design.select_columns(coordinates, k * problem.column_count());
}

// The coordinates `rows` belong to predictor k, and `columns` to predictor l.
void HessianCache::compute_block(std::span<const Index> rows, Index k,
                                 std::span<const Index> columns, Index l) {
  if (rows.empty() || columns.empty()) return;
  const Vector weights = loss_.compute_hessian_weights(curvatures_, k, l);
  const bool is_symmetric = rows.data() == columns.data();
  const DesignMatrix left = select_columns(rows, k);
  const DesignMatrix right = is_symmetric ? left : select_columns(columns, l);
  const Index height = std::ssize(rows), width = std::ssize(columns);
  const auto add_block = [&](RowRange block, Scratch<double>&, double* sums) {
    left.add_gram(block, is_symmetric ? left : right, &weights[block.first], sums, height);
  };
  const double operations_per_row = left.entry_count() * right.entry_count() /
                                    static_cast<double>(left.row_count() * left.row_count());
  const Vector sums = sum_over_blocks(left.row_count(), operations_per_row, height * width,
                                      loss_.context(), add_block);
  for (Index j = 0; j < width; ++j) {
    const Index second = slots_[columns[j]];
    for (Index i = is_symmetric ? j : 0; i < height; ++i)
      matrix_(second, slots_[rows[i]]) = matrix_(slots_[rows[i]], second) = sums[j * height + i];
  }
}

void HessianCache::add_constraint_terms(Index first_new_slot) {
  const SparseMatrix& constraints = loss_.problem().constraints;
  std::vector<std::pair<Index, double>> entries;
  for (Index row = 0; row < constraints.row_count(); ++row, entries.clear()) {
    constraints.for_each_in_row(row, [&](Index coordinate, double value) {
      if (slots_[coordinate] >= 0) entries.emplace_back(slots_[coordinate], value);
    });
    for (const auto& [j, second] : entries) {
      for (const auto& [i, first] : entries) {
        if (std::max(i, j) >= first_new_slot)
          matrix_(i, j) += loss_.constraint_weight() * first * second;
      }
    }
  }
}

double HessianCache::estimate_cost(std::span<const Index> coordinates) const {
  // The dense kernels reuse each load. A block of predictors also computes and reads its weights.
  constexpr double multiplication_cost = 0.4, sparse_product_cost = 16, weight_cost = 10;
  const PathProblem& problem = loss_.problem();
  const EntryCounts counts(problem, coordinates);
  const auto height = static_cast<double>(problem.design.row_count());
  const auto predictor_count = static_cast<double>(problem.predictor_count);
  const double dense = counts.dense / height, sparse = counts.sparse / height;
  const double cost_per_row =
      multiplication_cost * dense * dense / 2 +
      sparse_product_cost * sparse * (dense + sparse / 2 + 2 * predictor_count) +
      weight_cost * predictor_count * predictor_count;
  const auto size = std::ssize(coordinates);
  return height * cost_per_row + multiplication_cost * estimate_cholesky_cost(size) +
         20 * static_cast<double>(size * size);
}

}  // namespace logitcore
