#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "design/column_block.hpp"

namespace logitcore {

// The two products of a design X, in either precision. Its rows are padded with zeros to a multiple
// of kernels::row_multiple, and so are all vectors over rows. A method that takes a `RowRange`
// works on those rows, on this thread, and its vectors over rows start at the first of them.
template <class T>
class BlockedColumns {
 public:
  Index row_count() const { return row_count_; }
  Index column_count() const { return column_count_; }
  RowRange all_rows() const { return {.first = 0, .count = row_count_}; }

  // out[k] = X coefficients[k] + offset. The offset may be null.
  void multiply(RowRange rows, Vectors<const T> coefficients, const T* offset,
                Vectors<T> out) const {
    if (blocks_.empty()) return dense_.multiply(to_dense_rows(rows), coefficients, offset, out);
    // One kernel call covers all the dense columns, so their coefficients are made contiguous.
    std::vector<T> packed(dense_.count() * coefficients.count + 1);
    for (Index k = 0; k < coefficients.count; ++k) {
      for_each_dense_run([&](DenseRun run) {
        std::copy_n(coefficients.data + k * coefficients.stride + run.first_column, run.count,
                    &packed[k * dense_.count() + run.first_dense]);
      });
    }
    dense_.multiply(to_dense_rows(rows),
                    {.data = packed.data(), .count = coefficients.count, .stride = dense_.count()},
                    offset, out);
    for (const BlockEntry& entry : blocks_)
      entry.block->add_product(rows, skip_elements(coefficients, entry.first_column), out);
  }

  // out[k] += X' vectors[k].
  void add_transpose_product(RowRange rows, Vectors<const T> vectors, Vectors<T> out) const {
    for_each_dense_run([&](DenseRun run) {
      kernels::get_linear_kernels<T>().transpose_multiply(slice(rows, run), vectors,
                                                          skip_elements(out, run.first_column));
    });
    for (const BlockEntry& entry : blocks_)
      entry.block->add_transpose_product(rows, vectors, skip_elements(out, entry.first_column));
  }

 private:
  friend class DesignMatrix;

  struct BlockEntry {
    Index first_column;
    Index preceding_dense_count;
    BlockPointer block;

    Index end_column() const { return first_column + block->column_count(); }
  };
  // Consecutive dense columns, with the first one's index in the design and in `dense_`.
  struct DenseRun {
    Index first_column;
    Index first_dense;
    Index count;
  };

  explicit BlockedColumns(Index row_count) : row_count_(row_count) {}

  void for_each_dense_run(const auto& visit) const {
    DenseRun run{.first_column = 0, .first_dense = 0, .count = 0};
    for (const BlockEntry& entry : blocks_) {
      run.count = entry.first_column - run.first_column;
      if (run.count > 0) visit(run);
      run = {.first_column = entry.end_column(),
             .first_dense = entry.preceding_dense_count,
             .count = 0};
    }
    run.count = column_count_ - run.first_column;
    if (run.count > 0) visit(run);
  }

  RowRange to_dense_rows(RowRange rows) const {
    return {.first = rows.first - first_dense_row_, .count = rows.count};
  }
  kernels::Columns<T> slice(RowRange rows, DenseRun run) const {
    return dense_.slice(to_dense_rows(rows), run.first_dense, run.count);
  }

  Index row_count_;
  Index column_count_ = 0;
  std::vector<BlockEntry> blocks_;
  DenseColumns<T> dense_;      // The columns that are in no block.
  Index first_dense_row_ = 0;  // The row at which `dense_` starts.
};

// The two products of a model with a design per linear predictor. The parameters are the first
// predictor's coefficients, then the second's, and so on. The values of a block of rows are laid
// out by point, then by predictor, then by row.

// `offset` covers all rows, may be null, and is added to the first predictor.
template <class Designs, class T>
void compute_predictors(const Designs& designs, RowRange rows, Vectors<const T> thetas,
                        const T* offset, T* eta) {
  Vectors<T> out{.data = eta, .count = thetas.count, .stride = std::ssize(designs) * rows.count};
  if (offset != nullptr) offset += rows.first;
  for (const auto& design : designs) {
    design.multiply(rows, thetas, std::exchange(offset, nullptr), out);
    thetas.data += design.column_count();
    out.data += rows.count;
  }
}

template <class Designs, class T>
void add_gradients(const Designs& designs, RowRange rows, const T* scores, Vectors<T> gradients) {
  Vectors<const T> vectors{
      .data = scores, .count = gradients.count, .stride = std::ssize(designs) * rows.count};
  for (const auto& design : designs) {
    design.add_transpose_product(rows, vectors, gradients);
    gradients.data += design.column_count();
    vectors.data += rows.count;
  }
}

}  // namespace logitcore
