#include "design/sparse_block.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "design/rowwise_block.hpp"

namespace logitcore {
namespace {

constexpr int sparse_lane_count = 4;
constexpr Index prefetch_entry_count = 256;

class SparseBlock final : public RowwiseBlock<SparseBlock>,
                          public std::enable_shared_from_this<SparseBlock> {
 public:
  explicit SparseBlock(SparseMatrix rows)
      : RowwiseBlock({.row_count = rows.row_count(),
                      .column_count = rows.column_count,
                      .entry_count = static_cast<double>(rows.entry_count()),
                      .is_exclusive = rows.is_exclusive(),
                      .has_only_indicators = rows.has_only_indicators()}),
        rows_(std::move(rows)) {}

  const SparseMatrix& stored_rows() const { return rows_; }

  auto make_reader() const {
    return [offsets = rows_.offsets.data(), indices = rows_.indices.data(),
            values = rows_.values.data()](Index row, const auto& visit) {
      for (Index k = offsets[row], end = offsets[row + 1]; k < end; ++k)
        visit(indices[k], values[k]);
    };
  }

  using RowwiseBlock::add_product;
  void add_product(RowRange rows, Vectors<const double> coefficients,
                   Vectors<double> out) const override {
    if (!has_long_rows()) return RowwiseBlock::add_product(rows, coefficients, out);
    for (Index k = 0; k < out.count; ++k) {
      const double* source = coefficients.data + k * coefficients.stride;
      for (Index i = 0, count = count_stored_rows(rows); i < count; ++i) {
        std::array<double, sparse_lane_count> sums{};
        read_unrolled(rows.first + i, [&](int lane, Index column, double value) {
          sums[lane] += value * source[column];
        });
        out.data[k * out.stride + i] += (sums[0] + sums[1]) + (sums[2] + sums[3]);
      }
    }
  }

  using RowwiseBlock::add_transpose_product;
  void add_transpose_product(RowRange rows, Vectors<const double> vectors,
                             Vectors<double> out) const override {
    if (!has_long_rows() || out.count > 1)
      return RowwiseBlock::add_transpose_product(rows, vectors, out);
    for (Index i = 0, count = out.count * count_stored_rows(rows); i < count; ++i) {
      read_unrolled(rows.first + i,
                    [factor = vectors.data[i], sums = out.data](int, Index column, double value) {
                      sums[column] += value * factor;
                    });
    }
  }

  void read_rows(RowSelection rows, SparseMatrix& out) const override {
    if (rows.indices != nullptr || traits().is_exclusive) return RowwiseBlock::read_rows(rows, out);
    const auto get_offset = [&](Index i) {
      return rows_.offsets[std::min(rows.first + i, row_count())];
    };
    const Index first = get_offset(0), end = get_offset(rows.count);
    out.column_count = column_count();
    out.offsets.resize(rows.count + 1);
    for (Index i = 0; i <= rows.count; ++i) out.offsets[i] = get_offset(i) - first;
    out.indices.assign(rows_.indices.begin() + first, rows_.indices.begin() + end);
    out.values.assign(rows_.values.begin() + first, rows_.values.begin() + end);
  }

  // The block is immutable and owns its memory, so it serves as its own copy.
  BlockPointer gather_rows(RowSelection rows) const override {
    const bool is_whole = rows.indices == nullptr && rows.first == 0 && rows.count == row_count();
    return is_whole ? shared_from_this() : RowwiseBlock::gather_rows(rows);
  }

  BlockPointer select_columns(std::span<const Index> columns) const override {
    // A few columns are read from the transpose, in time independent of the other columns' entries.
    const bool is_narrow = 4 * std::ssize(columns) < column_count();
    return make_sparse_block(is_narrow ? by_column().select_rows(columns).transpose()
                                       : rows_.select_columns(columns));
  }

  SparseMatrix compute_transpose() const override { return rows_.transpose(); }

 private:
  bool has_long_rows() const { return rows_.entry_count() > 16 * row_count(); }

  // Calls visit(lane, column, value) on each entry. Sums in separate lanes do not wait for each
  // other.
  void read_unrolled(Index row, const auto& visit) const {
    const std::int32_t* indices = rows_.indices.data();
    const double* values = rows_.values.data();
    const Index end = rows_.offsets[row + 1];
    const Index distance = std::min(prefetch_entry_count, rows_.entry_count() - end);
    Index k = rows_.offsets[row];
    for (; k + sparse_lane_count <= end; k += sparse_lane_count) {
      Eigen::internal::prefetch(indices + k + distance);
      Eigen::internal::prefetch(values + k + distance);
      for (int lane = 0; lane < sparse_lane_count; ++lane)
        visit(lane, indices[k + lane], values[k + lane]);
    }
    for (; k < end; ++k) visit(0, indices[k], values[k]);
  }

  SparseMatrix rows_;
};

}  // namespace

const SparseMatrix* get_sparse_rows(const ColumnBlock& block) {
  const auto* sparse = dynamic_cast<const SparseBlock*>(&block);
  return sparse != nullptr ? &sparse->stored_rows() : nullptr;
}

BlockPointer make_sparse_block(SparseMatrix rows) {
  return std::make_shared<SparseBlock>(std::move(rows));
}

}  // namespace logitcore
