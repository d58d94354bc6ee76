#include "design/column_block.hpp"

#include <utility>

namespace logitcore {

BlockPointer ColumnBlock::gather_rows(RowSelection rows) const {
  SparseMatrix copy;
  read_rows(rows, copy);
  return make_sparse_block(std::move(copy));
}

BlockContents ColumnBlock::copy_contents() const {
  BlockContents contents;
  read_rows(RowRange{.first = 0, .count = row_count()}, contents.table);
  return contents;
}

const SparseMatrix& ColumnBlock::by_column() const {
  std::call_once(transposition_, [this] { transpose_ = compute_transpose(); });
  return transpose_;
}

SparseMatrix ColumnBlock::compute_transpose() const {
  return ColumnBlock::copy_contents().table.transpose();
}

}  // namespace logitcore
