#include <algorithm>
#include <utility>
#include <vector>

#include "design/rowwise_block.hpp"

namespace logitcore {
namespace {

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A row-major source is copied in tiles of this many rows, which stay in the first-level cache.
constexpr Index tile_rows = 16;
constexpr Index prefetch_distance = 3 * tile_rows;
// A wider source is copied in panels of this many columns, so that prefetched rows stay in cache.
constexpr Index panel_width = 128;

void copy_strided_rows(StridedColumn column, RowSelection rows, double* target) {
  const auto [data, stride] = column;
  if (rows.indices != nullptr) {
    for (Index i = 0; i < rows.count; ++i) target[i] = data[rows[i] * stride];
    return;
  }
  const double* source = data + rows.first * stride;
  if (stride == 1) {
    std::copy_n(source, rows.count, target);
  } else if (rows.count == tile_rows) {  // A fixed length is unrolled.
    for (Index i = 0; i < tile_rows; ++i) target[i] = source[i * stride];
  } else {
    for (Index i = 0; i < rows.count; ++i) target[i] = source[i * stride];
  }
}

// The hardware prefetcher does not detect a tile's access pattern. Eight adjacent columns share a
// cache line, so each prefetches an eighth of a later tile's rows.
void prefetch_rows(StridedColumn column, Index column_index, RowSelection rows, Index first) {
  constexpr Index prefetch_count = tile_rows / 8;
  for (Index k = 0, i = first + column_index % 8 * prefetch_count; k < prefetch_count; ++k, ++i)
    Eigen::internal::prefetch(column.data + rows[i] * column.stride);
}

// How many of the first columns are adjacent in a row-major matrix.
Index count_adjacent_columns(std::span<const StridedColumn> columns) {
  const auto [data, stride] = columns.front();
  Index width = 1;
  while (width < std::min(stride, std::ssize(columns)) && columns[width].data == data + width &&
         columns[width].stride == stride) {
    ++width;
  }
  return width;
}

class StridedBlock final : public RowwiseBlock<StridedBlock> {
 public:
  StridedBlock(std::vector<StridedColumn> columns, Index row_count, Owner owner)
      : RowwiseBlock({.row_count = row_count,
                      .column_count = std::ssize(columns),
                      .entry_count = static_cast<double>(row_count * std::ssize(columns)),
                      .is_dense = true}),
        columns_(std::move(columns)),
        owner_(std::move(owner)) {}

  auto make_reader() const {
    return [columns = std::span(columns_)](Index row, const auto& visit) {
      for (Index j = 0; j < std::ssize(columns); ++j)
        visit(j, columns[j].data[row * columns[j].stride]);
    };
  }

  using RowwiseBlock::add_product;
  void add_product(RowRange rows, Vectors<const double> coefficients,
                   Vectors<double> out) const override {
    rows.count = count_stored_rows(rows);
    for (Index k = 0; k < out.count && rows.count > 0; ++k)
      add_vector_product(rows, coefficients.data + k * coefficients.stride,
                         out.data + k * out.stride);
  }

  // Tile by tile, so that a row-major source is read from memory once and not once per column.
  void copy_columns(RowSelection rows, Vectors<double> out) const override {
    const Index readable_count = rows.indices != nullptr ? rows.count : row_count() - rows.first;
    const Index count = std::clamp<Index>(readable_count, 0, rows.count);
    const bool is_strided =
        std::ranges::any_of(columns_, [](StridedColumn x) { return x.stride > 1; });
    const Index step = is_strided ? tile_rows : count;
    for (Index panel = 0; panel < column_count(); panel += panel_width) {
      const Index panel_end = std::min(panel + panel_width, column_count());
      for (Index first = 0; first < count; first += step) {
        const RowSelection tile =
            rows.slice({.first = first, .count = std::min(step, count - first)});
        const bool should_prefetch =
            is_strided && first + prefetch_distance + tile_rows <= readable_count;
        for (Index j = panel; j < panel_end; ++j) {
          if (should_prefetch) prefetch_rows(columns_[j], j, rows, first + prefetch_distance);
          copy_strided_rows(columns_[j], tile, out.data + j * out.stride + first);
        }
      }
    }
    for (Index j = 0; j < column_count() && count < rows.count; ++j)
      std::fill_n(out.data + j * out.stride + count, rows.count - count, 0);
  }

  BlockPointer select_columns(std::span<const Index> columns) const override {
    std::vector<StridedColumn> selected(columns.size());
    std::ranges::transform(columns, selected.begin(), [&](Index j) { return columns_[j]; });
    return make_strided_block(std::move(selected), row_count(), owner_);
  }

 private:
  void add_vector_product(RowRange rows, const double* coefficients, double* out) const {
    auto sums = Vector::Map(out, rows.count);
    for (Index j = 0, width = 0; j < column_count(); j += width) {
      width = count_adjacent_columns(std::span(columns_).subspan(j));
      const Index stride = columns_[j].stride;
      const double* source = columns_[j].data + rows.first * stride;
      const double coefficient = coefficients[j];
      if (width > 1) {
        sums.noalias() += RowMajor::Map(source, rows.count, width, Eigen::OuterStride<>(stride)) *
                          Vector::Map(coefficients + j, width);
      } else if (stride == 1) {
        sums += coefficient * Vector::Map(source, rows.count);
      } else if (stride == 0) {
        sums.array() += coefficient * *source;
      } else {
        for (Index i = 0; i < rows.count; ++i) sums[i] += coefficient * source[i * stride];
      }
    }
  }

  std::vector<StridedColumn> columns_;
  Owner owner_;
};

}  // namespace

BlockPointer make_strided_block(std::vector<StridedColumn> columns, Index row_count, Owner owner) {
  return std::make_shared<StridedBlock>(std::move(columns), row_count, std::move(owner));
}

}  // namespace logitcore
