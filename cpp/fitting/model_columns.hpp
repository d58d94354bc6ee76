#pragma once

#include "design/design_matrix.hpp"
#include "fitting/sparse_algebra.hpp"

namespace logitcore {

// What is known of the columns of a matrix, to decide which of their combinations are zero.
struct ColumnPrecision {
  Vector max_abs;
  Vector rounding_errors;  // Of the inliers. An outlier's is larger in proportion to its value.

  ColumnPrecision select(std::span<const Index> indices) const;
  // A combination c is numerically zero in a row if it is below `tolerances . |c|`.
  Vector compute_tolerances() const;
  // The magnitudes up to which `rounding_errors` hold.
  Vector compute_inlier_bounds() const;
  // A Cholesky factor with no pivot below this gives accurate standard errors.
  double compute_min_safe_pivot() const;
};

// A standardised design.
struct ModelColumns {
  DesignMatrix matrix;
  Index row_count;  // Without the padding.
  ColumnPrecision precision;
  bool has_intercept;  // Whether the first column is constant.
  Indices terms{};     // NOLINT(*-member-init): Each column's term. It may be empty.

  Index count() const { return matrix.column_count(); }
  // `indices` ascend, here and below.
  ModelColumns select(std::span<const Index> indices) const;
  // The padded columns that `combinations` of these give.
  Matrix combine(const SparseMatrix& combinations, ExecutionContext& context) const;
  // Replaces the columns `indices` by `values`, which are the `combinations` of all columns.
  ModelColumns replace(std::span<const Index> indices, const SparseMatrix& combinations,
                       MatrixView values) const;
  // Factors that shrink the rows with outliers until the rounding errors hold; 0 in padding. Rank
  // and separation do not depend on the scale of a row.
  Vector compute_row_scales() const;
};

}  // namespace logitcore
