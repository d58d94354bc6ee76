// Products of dense matrices on the SIMD kernels. Eigen's own are compiled for the baseline
// instruction set.
#pragma once

#include <cstdint>

#include "base/dense.hpp"
#include "base/execution_context.hpp"

namespace logitcore {

// The entries of a result that the caller needs. The others are undefined.
enum class Entries : std::uint8_t { all, lower };

// out += scale left right'. The result does not depend on the thread count.
void add_product(double scale, MatrixView left, MatrixView right, Eigen::Ref<Matrix> out,
                 Entries entries, ExecutionContext& context);

}  // namespace logitcore
