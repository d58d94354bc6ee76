// Access to single columns without a virtual call, for solvers that work on changing subsets.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "design/design_matrix.hpp"

namespace logitcore {

// A dense column with its padding, or the nonzero entries of any other.
struct ColumnView {
  const double* values;
  const std::int32_t* rows;  // Ascending; unused if the column is dense.
  Index count;
  bool is_dense;
  bool is_indicator;  // Then every stored value is 1.

  // A short column ends before the hardware prefetcher detects it.
  void prefetch() const {
    constexpr Index max_count = 128, values_per_line = cache_line_bytes / sizeof(double);
    if (count > max_count) return;
    for (Index k = 0; k < count; k += 2 * values_per_line) Eigen::internal::prefetch(rows + k);
    for (Index k = 0; k < count && !is_indicator; k += values_per_line)
      Eigen::internal::prefetch(values + k);
  }

  // The entries in `range`, of a column that is not dense.
  ColumnView slice(RowRange range) const {
    if (count == 0 || (rows[0] >= range.first && rows[count - 1] < range.first + range.count))
      return *this;
    const std::int32_t* first = std::lower_bound(rows, rows + count, range.first);
    ColumnView part = *this;
    part.values += first - rows;
    part.rows = first;
    part.count = std::lower_bound(first, rows + count, range.first + range.count) - first;
    return part;
  }
};

// The views are valid as long as a copy of `design` exists.
std::vector<ColumnView> view_columns(const DesignMatrix& design);

// The sum of get_value(k) vector[rows[k]], in lanes that do not wait for each other.
double sum_gathered(const std::int32_t* rows, Index count, const double* vector,
                    const auto& get_value) {
  constexpr int lane_count = 4;
  std::array<double, lane_count> sums{};
  Index k = 0;
  for (; k + lane_count <= count; k += lane_count) {
    // This stops GCC from vectorising across iterations, which is slower for a short column.
    EIGEN_ASM_COMMENT("scalar gather");
    for (int lane = 0; lane < lane_count; ++lane)
      sums[lane] += get_value(k + lane) * vector[rows[k + lane]];
  }
  for (int lane = 0; lane + 1 < lane_count && k < count; ++lane, ++k)
    sums[lane] += get_value(k) * vector[rows[k]];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// These two take a column that is not dense, and a vector over all rows.
inline double compute_sparse_dot(ColumnView column, const double* vector) {
  if (column.is_indicator)
    return sum_gathered(column.rows, column.count, vector, [](Index) { return 1.0; });
  return sum_gathered(column.rows, column.count, vector, [&](Index k) { return column.values[k]; });
}

inline void add_sparse_column(ColumnView column, double scale, double* vector) {
  if (column.is_indicator) {
    for (Index k = 0; k < column.count; ++k) vector[column.rows[k]] += scale;
  } else {
    for (Index k = 0; k < column.count; ++k) vector[column.rows[k]] += scale * column.values[k];
  }
}

}  // namespace logitcore
