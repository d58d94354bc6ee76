#pragma once

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "base/dense.hpp"
#include "base/execution_context.hpp"
#include "design/blocked_columns.hpp"

namespace logitcore {

// An immutable matrix X of dense columns, factors and sparse columns. Copies share their storage.
// A method that takes an `ExecutionContext` works on all rows, in parallel. Whatever the storage,
// the cost of a method is proportional to the stored entries that it reads.
class DesignMatrix : public BlockedColumns<double> {
 public:
  using BlockedColumns::multiply;
  using EntryVisitor = std::function<void(Index row, double value)>;

  // A view of padded columns, which `owner` or else the caller keeps alive.
  DesignMatrix(Vectors<const double> columns, Index row_count, Owner owner = nullptr);
  // A copy of unpadded columns.
  explicit DesignMatrix(MatrixView columns);
  explicit DesignMatrix(BlockPointer block);
  // There is at least one part, and all have the same rows.
  static DesignMatrix concatenate(std::span<const DesignMatrix> parts);

  // These columns, whose indices are counted from `first_index`. Dense columns and factors are
  // not copied.
  DesignMatrix select_columns(std::span<const Index> indices, Index first_index = 0) const;
  // A copy of these unpadded rows, in which factors and sparse columns keep their format.
  DesignMatrix gather_rows(RowSelection rows) const;
  // The columns, as consecutive parts that are each dense or a single block.
  std::vector<DesignMatrix> split() const;
  // The block of such a part, or null if it is dense.
  const ColumnBlock* get_single_block() const;
  // The products on `rows` in single precision. `storage` has `dense_column_count()` columns.
  BlockedColumns<float> convert_to_float32(RowRange rows, Vectors<float> storage) const;

  bool is_dense() const { return blocks_.empty(); }
  bool is_dense_column(Index j) const { return locate(j).block == nullptr; }
  Index dense_column_count() const { return dense_.count(); }
  double entry_count() const;
  // The cost of `compute_gram`, in multiplications of the dense kernel.
  double estimate_gram_cost() const;
  // The columns of the widest block with at most one nonzero per row, such as a factor. Their part
  // of a Gram matrix is diagonal.
  std::vector<Index> find_exclusive_columns() const;
  // Equal for two columns that share their storage.
  std::pair<const void*, Index> get_column_id(Index j) const;

  // Column j's stored entries: `row_count()` if it is dense.
  Index count_entries(Index j) const;
  // Visits the nonzero entries of column j, in row order.
  void for_each_entry(Index j, const EntryVisitor& visit) const;
  // Column j with its padding. It is written to `scratch` unless it is dense.
  const double* view_column(Index j, Scratch<double>& scratch) const;
  // out = source + scale X[:, j]. `source` may be `out`.
  void add_scaled_column(RowRange rows, Index j, double scale, const double* source,
                         double* out) const;
  // out[j] = X[rows, j].
  void copy_columns(RowSelection rows, Vectors<double> out) const;
  // out[i] = X[rows[i], :].
  void copy_rows(RowSelection rows, Vectors<double> out) const;
  // The nonzero entries of these rows.
  SparseMatrix copy_to_sparse(RowSelection rows) const;

  void multiply(VectorView theta, const double* offset, double* out,
                ExecutionContext& context) const;
  // out[k] = X[rows, :] coefficients[k], padded with zeros, for at most `block_rows` rows.
  void multiply_rows(RowSelection rows, Vectors<const double> coefficients, Vectors<double> out,
                     Scratch<double>& scratch) const;
  // out = |X| theta, for bounds on rounding errors.
  void multiply_magnitudes(VectorView theta, double* out, ExecutionContext& context) const;
  // X' values.
  Vector transpose_matvec(const double* values, ExecutionContext& context) const;
  // X' diag(weights) X.
  Matrix compute_gram(const double* weights, ExecutionContext& context) const;
  // out += X' diag(weights) other, column-major. If `other` is X, the upper triangle is undefined.
  void add_gram(RowRange rows, const DesignMatrix& other, const double* weights, double* out,
                Index stride) const;
  // out += the diagonal of X' diag(weights) X.
  void add_gram_diagonal(RowRange rows, const double* weights, double* out) const;
  // out[i] = |R' x_i|^2 for R = `covariance_factor`: the variance of x_i' theta when theta has
  // covariance R R'.
  void compute_row_quadratic_forms(MatrixView covariance_factor, double* out,
                                   ExecutionContext& context) const;
  void compute_row_quadratic_forms(MatrixView covariance_factor, RowRange rows,
                                   Scratch<double>& scratch, double* out) const;

 private:
  // A column's index in its block or, if `block` is null, in `dense_`.
  struct Location {
    const BlockPointer* block;
    Index index;
  };

  explicit DesignMatrix(Index row_count) : BlockedColumns(row_count) {}
  Location locate(Index j) const;
  void append_dense(const double* column);
  void append_block(BlockPointer block);
  double estimate_product_cost() const;

  std::vector<Owner> owners_;  // Of the dense columns.
};

}  // namespace logitcore
