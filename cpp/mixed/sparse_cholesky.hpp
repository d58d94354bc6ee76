// The Cholesky factorisation of a sparse positive definite matrix, in a given order. Its last
// columns, which the fill makes nearly full, are factorised as a dense matrix.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "linalg/cholesky.hpp"

namespace logitcore {

// The positions of a lower triangle's entries in one vector of values: the diagonal, then the
// sparse columns of the factor, then the dense block. It includes the fill.
class FillPattern {
 public:
  static constexpr Index max_dense_size = 5000;
  static constexpr Index max_sparse_entries = 50'000'000;

  // list_rows(column, rows) appends that column's rows below the diagonal, in any order and with
  // any repeats. The first `min_sparse_count` columns stay sparse. Throws std::overflow_error if
  // the factor exceeds a limit.
  FillPattern(Index size, Index min_sparse_count,
              const std::function<void(Index, std::vector<std::int32_t>&)>& list_rows);

  Index size() const { return size_; }
  Index sparse_count() const { return std::ssize(column_starts_) - 1; }
  Index dense_size() const { return size_ - sparse_count(); }
  Index dense_start() const { return size_ + std::ssize(rows_); }
  Index value_count() const { return dense_start() + dense_size() * dense_size(); }
  // In multiplications of the dense kernel.
  double estimate_cost() const;

  // The rows below a sparse column's diagonal, in ascending order, and the first one's position.
  std::span<const std::int32_t> rows(Index column) const {
    return std::span(rows_).subspan(column_starts_[column],
                                    column_starts_[column + 1] - column_starts_[column]);
  }
  Index column_start(Index column) const { return size_ + column_starts_[column]; }
  // The position of an entry of the pattern, in either triangle.
  Index find_position(Index row, Index column) const;

  // Calls visit(b, position of (rows[b], rows[a])) for each b > a, given a sparse column's `rows`.
  void for_each_later_row(std::span<const std::int32_t> rows, Index a, const auto& visit) const {
    if (rows[a] >= sparse_count()) {
      const Index origin = find_dense_position(0, rows[a]);
      if (const Index gap = rows[a] - a; rows.back() == gap + std::ssize(rows) - 1) {
        // Consecutive rows, as from fully crossed factors, let the compiler use SIMD.
        for (Index b = a + 1; b < std::ssize(rows); ++b) visit(b, origin + gap + b);
      } else {
        for (Index b = a + 1; b < std::ssize(rows); ++b) visit(b, origin + rows[b]);
      }
      return;
    }
    Index entry = column_starts_[rows[a]];
    for (Index b = a + 1; b < std::ssize(rows); ++b) {
      while (rows_[entry] != rows[b]) ++entry;
      visit(b, size_ + entry);
    }
  }

 private:
  Index find_dense_position(Index row, Index column) const {
    return dense_start() + (column - sparse_count()) * dense_size() + row - sparse_count();
  }

  Index size_;
  std::vector<Index> column_starts_ = {0};
  std::vector<std::int32_t> rows_;
};

// A = L D L' with a unit diagonal in L, for the sparse columns.
class SparseCholesky {
 public:
  explicit SparseCholesky(const FillPattern& pattern)
      : pattern_(pattern), values_(pattern.value_count()) {}

  // Returns the values of the identity matrix, to which the caller adds before `factorize`.
  double* reset_to_identity();
  void factorize(ExecutionContext& context);

  double compute_log_determinant() const;
  Vector solve(Vector right_side) const;
  // The entries of the inverse that are in the pattern, by Takahashi's recurrence.
  Vector compute_selected_inverse(ExecutionContext& context) const;

 private:
  const FillPattern& pattern_;
  Vector values_;
  Cholesky dense_;
};

}  // namespace logitcore
