#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/index.hpp"

namespace logitcore {

// NOLINTBEGIN(readability-redundant-member-init): GCC requires `{}` on omitted fields.

// A matrix in compressed sparse row (CSR) form. The indices ascend within each row.
struct SparseMatrix {
  Index column_count = 0;
  std::vector<Index> offsets{0};
  std::vector<std::int32_t> indices{};
  std::vector<double> values{};

  Index row_count() const { return std::ssize(offsets) - 1; }
  Index entry_count() const { return offsets.back(); }
  Index count_entries(Index row) const { return offsets[row + 1] - offsets[row]; }
  // Whether no row has more than one entry.
  bool is_exclusive() const;
  // Whether every entry is 0 or 1.
  bool has_only_indicators() const;

  // Calls visit(column, value) on each entry of the row.
  void for_each_in_row(Index row, const auto& visit) const {
    for (Index k = offsets[row], end = offsets[row + 1]; k < end; ++k) visit(indices[k], values[k]);
  }

  // These two build the matrix, row by row.
  void append(Index column, double value) {
    indices.push_back(static_cast<std::int32_t>(column));
    values.push_back(value);
  }
  void finish_row() { offsets.push_back(std::ssize(indices)); }
  // Removes all rows, and keeps the memory.
  void clear();

  SparseMatrix select_rows(std::span<const Index> rows) const;
  // `columns` ascend.
  SparseMatrix select_columns(std::span<const Index> columns) const;
  // Entries that are zero are dropped.
  SparseMatrix transpose() const;
};

// NOLINTEND(readability-redundant-member-init)

}  // namespace logitcore
