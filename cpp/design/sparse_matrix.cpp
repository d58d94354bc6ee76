#include "design/sparse_matrix.hpp"

#include <algorithm>
#include <numeric>

namespace logitcore {

bool SparseMatrix::is_exclusive() const {
  const auto has_several = [](Index first, Index end) { return end - first > 1; };
  return std::ranges::adjacent_find(offsets, has_several) == offsets.end();
}

bool SparseMatrix::has_only_indicators() const {
  return std::ranges::all_of(values, [](double value) { return value == 0 || value == 1; });
}

void SparseMatrix::clear() {
  offsets.resize(1);
  indices.clear();
  values.clear();
}

SparseMatrix SparseMatrix::select_rows(std::span<const Index> rows) const {
  SparseMatrix result{.column_count = column_count};
  for (const Index row : rows) result.offsets.push_back(result.entry_count() + count_entries(row));
  result.indices.reserve(result.entry_count());
  result.values.reserve(result.entry_count());
  for (const Index row : rows) {
    const Index first = offsets[row], end = offsets[row + 1];
    result.indices.insert(result.indices.end(), indices.begin() + first, indices.begin() + end);
    result.values.insert(result.values.end(), values.begin() + first, values.begin() + end);
  }
  return result;
}

SparseMatrix SparseMatrix::select_columns(std::span<const Index> columns) const {
  std::vector<Index> new_indices(column_count, -1);
  for (Index j = 0; j < std::ssize(columns); ++j) new_indices[columns[j]] = j;
  const auto is_selected = [&](Index column) { return new_indices[column] >= 0; };
  const Index count = std::ranges::count_if(indices, is_selected);
  SparseMatrix result{.column_count = std::ssize(columns), .offsets = offsets};
  // Every entry is written, and overwritten unless it is selected: a branch would be unpredictable.
  result.indices.resize(count + 1);
  result.values.resize(count + 1);
  for (Index row = 0, next = 0; row < row_count(); result.offsets[++row] = next) {
    for_each_in_row(row, [&](Index column, double value) {
      result.indices[next] = static_cast<std::int32_t>(new_indices[column]);
      result.values[next] = value;
      next += is_selected(column) ? 1 : 0;
    });
  }
  result.indices.pop_back();
  result.values.pop_back();
  return result;
}

SparseMatrix SparseMatrix::transpose() const {
  SparseMatrix result{.column_count = row_count(), .offsets = std::vector<Index>(column_count + 1)};
  for (Index k = 0; k < entry_count(); ++k)
    result.offsets[indices[k] + 1] += values[k] != 0 ? 1 : 0;
  std::partial_sum(result.offsets.begin(), result.offsets.end(), result.offsets.begin());
  result.indices.resize(result.entry_count());
  result.values.resize(result.entry_count());
  std::vector<Index> next = result.offsets;
  for (Index row = 0; row < row_count(); ++row) {
    for_each_in_row(row, [&](Index column, double value) {
      if (value == 0) return;
      result.indices[next[column]] = static_cast<std::int32_t>(row);
      result.values[next[column]++] = value;
    });
  }
  return result;
}

}  // namespace logitcore
