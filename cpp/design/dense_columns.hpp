#pragma once

#include <type_traits>
#include <utility>
#include <vector>

#include "design/row_range.hpp"
#include "kernels/access.hpp"

namespace logitcore {

using kernels::Vectors;

// The columns of a matrix, as the operand of a product.
template <class M>
auto view_vectors(M&& matrix) {
  using Scalar = std::remove_pointer_t<decltype(matrix.data())>;
  return Vectors<Scalar>{
      .data = matrix.data(), .count = matrix.cols(), .stride = matrix.outerStride()};
}

// The vectors without their first `count` elements.
template <class T>
Vectors<T> skip_elements(Vectors<T> vectors, Index count) {
  return {.data = vectors.data + count, .count = vectors.count, .stride = vectors.stride};
}

// The length of a design's columns. Columns a multiple of 4 kB apart would all compete for the same
// few cache sets.
constexpr Index compute_padded_height(Index row_count) {
  const Index height = kernels::pad_count(row_count);
  return height % 512 == 0 ? height + kernels::row_multiple : height;
}

// A non-owning view of dense columns X, padded with zeros to a multiple of kernels::row_multiple.
template <class T>
struct DenseColumns {
  DenseColumns() = default;
  explicit DenseColumns(Vectors<const T> matrix) : pointers(matrix.count) {
    for (Index j = 0; j < matrix.count; ++j) pointers[j] = matrix.data + j * matrix.stride;
  }

  Index count() const { return std::ssize(pointers); }
  kernels::Columns<T> slice(RowRange rows, Index first_column, Index column_count) const {
    return {.data = pointers.data() + first_column,
            .count = column_count,
            .first_row = rows.first,
            .row_count = rows.count};
  }
  // out[k] = X coefficients[k] + offset. The offset may be null.
  void multiply(RowRange rows, Vectors<const T> coefficients, const T* offset,
                Vectors<T> out) const {
    kernels::get_linear_kernels<T>().multiply(slice(rows, 0, count()), coefficients, offset, out);
  }

  std::vector<const T*> pointers;
};

}  // namespace logitcore
