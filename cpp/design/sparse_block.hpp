#pragma once

#include "design/column_block.hpp"

namespace logitcore {

// The stored rows of a block from `make_sparse_block`, or null for any other block.
const SparseMatrix* get_sparse_rows(const ColumnBlock& block);

}  // namespace logitcore
