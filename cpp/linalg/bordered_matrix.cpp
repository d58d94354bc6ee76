#include "linalg/bordered_matrix.hpp"

#include "linalg/products.hpp"

namespace logitcore {

Partition::Partition(std::span<const Index> eliminated_indices, Index size)
    : block_index(size), is_eliminated(size) {
  for (const Index index : eliminated_indices) is_eliminated[index] = true;
  for (Index index = 0; index < size; ++index) {
    std::vector<Index>& indices = is_eliminated[index] ? eliminated : retained;
    block_index[index] = std::ssize(indices);
    indices.push_back(index);
  }
}

double& BorderedMatrix::operator()(Index row, Index column) {
  if (!partition) return corner(row, column);
  const std::vector<Index>& block_index = partition->block_index;
  return partition->is_eliminated[row] ? diagonal[block_index[row]]
                                       : corner(block_index[row], block_index[column]);
}

void BorderedMatrix::add_outer_products(MatrixView vectors, ExecutionContext& context) {
  if (!partition) return add_product(1, vectors, vectors, corner, Entries::lower, context);
  const Matrix rows = vectors(std::span(partition->retained), Eigen::all);
  add_product(1, rows, rows, corner, Entries::lower, context);
}

void BorderedMatrix::subtract_outer_products(MatrixView vectors, ExecutionContext& context) {
  if (!partition) return add_product(-1, vectors, vectors, corner, Entries::lower, context);
  std::vector<Index> corner_columns;
  for (Index k = 0; k < vectors.cols(); ++k) {
    if ((vectors.col(k)(std::span(partition->eliminated)).array() == 0).all()) {
      corner_columns.push_back(k);
      continue;
    }
    downdates.conservativeResize(size(), downdates.cols() + 1);
    downdates.rightCols(1) = vectors.col(k);
  }
  const Matrix rows = vectors(std::span(partition->retained), corner_columns);
  add_product(-1, rows, rows, corner, Entries::lower, context);
}

}  // namespace logitcore
