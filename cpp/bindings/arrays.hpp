// Array types and argument checks that the binding files share.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <optional>
#include <span>

#include "base/aligned.hpp"
#include "design/design_matrix.hpp"

namespace logitcore::bindings {

inline void check_argument(bool condition, const char* message) {
  if (!condition) throw pybind11::value_error(message);
}

inline void check_indices(std::span<const Index> indices, Index limit, const char* message) {
  const auto is_valid = [=](Index index) { return index >= 0 && index < limit; };
  check_argument(std::ranges::all_of(indices, is_valid), message);
}

template <class T>
using Array = pybind11::array_t<T, pybind11::array::c_style>;

template <class T>
std::span<const T> view_array(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

// NumPy's memory, which is neither cleared nor faulted in page by page, aligned for the kernels.
inline pybind11::array_t<double> allocate_columns(Index row_count, Index column_count) {
  constexpr Index alignment_padding = cache_line_bytes / sizeof(double);
  pybind11::array_t<double> storage(row_count * column_count + alignment_padding);
  void* start = storage.mutable_data();
  auto space = static_cast<std::size_t>(storage.nbytes());
  std::align(cache_line_bytes, 0, start, space);
  constexpr Index bytes = sizeof(double);
  return pybind11::array_t<double>({row_count, column_count}, {bytes, row_count * bytes},
                                   static_cast<double*>(start), storage);
}

// A design with its unpadded row count.
struct PyDesign {
  DesignMatrix design;
  Index row_count;

  double entry_count() const { return design.entry_count(); }

  // A copy of one value per row with the padding added. Empty, and so null, for no values.
  Buffer<double> pad(const std::optional<Vector>& values) const {
    if (!values) return {};
    check_argument(values->size() == row_count, "expected one value per row");
    Buffer<double> padded(design.row_count());
    std::copy_n(values->data(), row_count, padded.data());
    return padded;
  }
};

inline const double* get_data_or_null(const Buffer<double>& values) {
  return values.empty() ? nullptr : values.data();
}

inline const double* get_data_or_null(const std::optional<Vector>& values) {
  return values ? values->data() : nullptr;
}

}  // namespace logitcore::bindings
