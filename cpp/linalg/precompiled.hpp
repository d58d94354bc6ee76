// The precompiled header of `pip install`. No other header includes it.
//
// Every file that multiplies matrices would otherwise compile Eigen's product kernels again. They
// are declared `extern` here, and instantiated once in precompiled.cpp.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <numbers>
#include <numeric>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/dense.hpp"

// These templates are internal to Eigen, so another version compiles without the declarations.
#if EIGEN_WORLD_VERSION == 3 && EIGEN_MAJOR_VERSION == 4

namespace Eigen::internal {

using DoubleTraits = gebp_traits<double, double>;
using OutputMapper = blas_data_mapper<double, Index, ColMajor>;
using ColumnMapper = const_blas_data_mapper<double, Index, ColMajor>;
using RowMapper = const_blas_data_mapper<double, Index, RowMajor>;

}  // namespace Eigen::internal

// NOLINTBEGIN(bugprone-macro-parentheses): `storage` is `extern`, or empty.
#define LOGITCORE_INSTANTIATE_EIGEN_KERNELS(storage)                                               \
  namespace Eigen::internal {                                                                      \
  storage template struct gebp_kernel<double, double, Index, OutputMapper, DoubleTraits::mr,       \
                                      DoubleTraits::nr>;                                           \
  storage template struct gemm_pack_lhs<double, Index, ColumnMapper, DoubleTraits::mr,             \
                                        DoubleTraits::LhsProgress,                                 \
                                        DoubleTraits::LhsPacket4Packing, ColMajor>;                \
  storage template struct gemm_pack_lhs<double, Index, RowMapper, DoubleTraits::mr,                \
                                        DoubleTraits::LhsProgress,                                 \
                                        DoubleTraits::LhsPacket4Packing, RowMajor>;                \
  storage template struct gemm_pack_rhs<double, Index, ColumnMapper, DoubleTraits::nr, ColMajor>;  \
  storage template struct gemm_pack_rhs<double, Index, RowMapper, DoubleTraits::nr, RowMajor>;     \
  storage template struct general_matrix_vector_product<Index, double, ColumnMapper, ColMajor,     \
                                                        false, double, RowMapper, false>;          \
  storage template struct general_matrix_vector_product<Index, double, RowMapper, RowMajor, false, \
                                                        double, ColumnMapper, false>;              \
  storage template void evaluateProductBlockingSizesHeuristic<double, double, 1, Index>(Index&,    \
                                                                                        Index&,    \
                                                                                        Index&,    \
                                                                                        Index);    \
  }
// NOLINTEND(bugprone-macro-parentheses)

#else
#define LOGITCORE_INSTANTIATE_EIGEN_KERNELS(storage)
#endif

LOGITCORE_INSTANTIATE_EIGEN_KERNELS(extern)
