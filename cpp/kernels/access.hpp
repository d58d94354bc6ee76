// Conveniences for callers of the kernels. Inline code is kept out of kernels.hpp, which is also
// compiled for wider instruction sets.
#pragma once

#include <type_traits>

#include "kernels/kernels.hpp"

namespace logitcore::kernels {

constexpr Index pad_count(Index row_count) {
  return (row_count + row_multiple - 1) / row_multiple * row_multiple;
}

template <class T>
const LinearKernels<T>& get_linear_kernels() {
  if constexpr (std::is_same_v<T, float>) {
    return get_active_table().floats;
  } else {
    return get_active_table().doubles;
  }
}

template <class T>
Vectors<T> view_vector(T* vector) {
  return {.data = vector, .count = 1, .stride = 0};
}

}  // namespace logitcore::kernels
