// Conversion between a `SparseMatrix` and the arrays of its CSR form.
#pragma once

#include <tuple>
#include <utility>
#include <vector>

#include "base/huge_pages.hpp"
#include "bindings/arrays.hpp"
#include "bindings/register.hpp"

namespace logitcore::bindings {

template <class T>
using Converted = py::array_t<T, py::array::c_style | py::array::forcecast>;

// A table's width, offsets, indices and values.
using TableArrays = std::tuple<Index, Converted<Index>, Converted<std::int32_t>, Converted<double>>;

template <class T>
py::array_t<T> copy_to_array(std::span<const T> values) {
  return py::array_t<T>(std::ssize(values), values.data());
}

template <class T>
std::vector<T> copy_to_vector(const Converted<T>& array) {
  std::vector<T> copy;
  reserve_huge_pages(copy, array.size());
  copy.assign(array.data(), array.data() + array.size());
  return copy;
}

inline SparseMatrix read_table(const TableArrays& arrays) {
  const auto& [width, offsets, indices, values] = arrays;
  SparseMatrix table{.column_count = width,
                     .offsets = copy_to_vector(offsets),
                     .indices = copy_to_vector(indices),
                     .values = copy_to_vector(values)};
  check_argument(width > 0 && offsets.size() > 0 && table.offsets.front() == 0 &&
                     std::ranges::is_sorted(table.offsets) &&
                     table.entry_count() == indices.size() && indices.size() == values.size(),
                 "the arrays are not a CSR matrix");
  bool is_valid = true;
  for (Index row = 0; row < table.row_count(); ++row) {
    Index previous = -1;
    table.for_each_in_row(row, [&](Index column, double) {
      is_valid &= std::exchange(previous, column) < column && column < table.column_count;
    });
  }
  check_argument(is_valid, "the indices of a row must ascend, and be less than the width");
  return table;
}

inline TableArrays write_table(const SparseMatrix& table) {
  return {table.column_count, copy_to_array<Index>(table.offsets),
          copy_to_array<std::int32_t>(table.indices), copy_to_array<double>(table.values)};
}

}  // namespace logitcore::bindings
