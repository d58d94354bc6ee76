// The storage formats of a design's columns, other than the kernels' own dense format.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <variant>

#include "design/dense_columns.hpp"
#include "design/sparse_matrix.hpp"

namespace logitcore {

// Keeps the memory behind a view alive.
using Owner = std::shared_ptr<const void>;

// Row i is row `codes[i]` of a table, times `values[i]` unless that is null. The code -1 is a
// missing value, which makes the row's products NaN.
struct Coding {
  std::variant<std::span<const std::int8_t>, std::span<const std::int16_t>,
               std::span<const std::int32_t>>
      codes;
  const double* values;
  Owner owner;
};

// A block's contents: a table and its coding, or without a coding the rows themselves.
struct BlockContents {
  SparseMatrix table;
  const Coding* coding = nullptr;
};

class ColumnBlock;
using BlockPointer = std::shared_ptr<const ColumnBlock>;

// Consecutive columns X of a design. A block is immutable, and stores no padding: rows from
// `row_count()` on are zero.
class ColumnBlock {
 public:
  struct Traits {
    Index row_count;
    Index column_count;
    double entry_count;
    bool is_exclusive = false;  // Then `read_rows` gives every row exactly one entry, perhaps 0.
    bool has_only_indicators = false;
    bool is_dense = false;
  };

  explicit ColumnBlock(Traits traits) : traits_(traits) {}
  virtual ~ColumnBlock() = default;

  const Traits& traits() const { return traits_; }
  Index row_count() const { return traits_.row_count; }
  Index column_count() const { return traits_.column_count; }

  // out[k] += X coefficients[k].
  virtual void add_product(RowRange rows, Vectors<const double> coefficients,
                           Vectors<double> out) const = 0;
  virtual void add_product(RowRange rows, Vectors<const float> coefficients,
                           Vectors<float> out) const = 0;
  // out[k] += X' vectors[k].
  virtual void add_transpose_product(RowRange rows, Vectors<const double> vectors,
                                     Vectors<double> out) const = 0;
  virtual void add_transpose_product(RowRange rows, Vectors<const float> vectors,
                                     Vectors<float> out) const = 0;

  // Replaces `out` by these rows.
  virtual void read_rows(RowSelection rows, SparseMatrix& out) const = 0;
  // out[j] = X[rows, j].
  virtual void copy_columns(RowSelection rows, Vectors<double> out) const = 0;
  // `columns` ascend.
  virtual BlockPointer select_columns(std::span<const Index> columns) const = 0;
  // A copy that owns its memory.
  virtual BlockPointer gather_rows(RowSelection rows) const;
  virtual BlockContents copy_contents() const;

  // The transpose, without zeros. It is computed on first use.
  const SparseMatrix& by_column() const;
  virtual SparseMatrix compute_transpose() const;

 private:
  Traits traits_;
  mutable std::once_flag transposition_;
  mutable SparseMatrix transpose_;
};

// A column of the user's table, at any stride.
struct StridedColumn {
  const double* data;
  Index stride;
};

// A factor, or a product of factors and one numeric column.
BlockPointer make_coded_block(SparseMatrix table, Coding coding);
BlockPointer make_sparse_block(SparseMatrix rows);
// A view for prediction, which needs no copy of the rows.
BlockPointer make_strided_block(std::vector<StridedColumn> columns, Index row_count, Owner owner);

}  // namespace logitcore
