#pragma once

#include <memory>
#include <span>
#include <vector>

#include "design/design_matrix.hpp"

namespace logitcore {

// The indices of a matrix, split into those of a diagonal block and the others. Both lists ascend.
struct Partition {
  Partition(std::span<const Index> eliminated_indices, Index size);

  std::vector<Index> eliminated;
  std::vector<Index> retained;
  std::vector<Index> block_index;  // Of each index, within its list.
  std::vector<bool> is_eliminated;
};

// A symmetric matrix that, up to the order of its indices, is
//
//   [ diag(diagonal)  border ]
//   [ border'         corner ]  -  downdates downdates'.
//
// The information of a model with a factor has this form, with the factor's levels on the diagonal.
// Without a partition, the matrix is `corner` alone.
struct BorderedMatrix {
  // Only the lower triangle is defined.
  Matrix corner;
  std::shared_ptr<const Partition> partition = nullptr;
  Vector diagonal{};  // NOLINT(readability-redundant-member-init)
  // A row per eliminated index, in dense or sparse storage. Null without a partition.
  std::shared_ptr<const DesignMatrix> border = nullptr;
  Matrix downdates{};  // NOLINT(readability-redundant-member-init)

  Index size() const { return corner.rows() + diagonal.size(); }
  bool has_nan() const { return corner.diagonal().hasNaN() || diagonal.hasNaN(); }

  // A diagonal entry, or one with row > column that is in the corner.
  double& operator()(Index row, Index column);
  // Adds V V', for a V that is zero in the eliminated rows.
  void add_outer_products(MatrixView vectors, ExecutionContext& context);
  // Subtracts V V'. The result must be positive definite.
  void subtract_outer_products(MatrixView vectors, ExecutionContext& context);
};

}  // namespace logitcore
