// Construction of a design, and access to its entries.
#include "design/design_matrix.hpp"

#include <algorithm>
#include <numeric>

namespace logitcore {

DesignMatrix::DesignMatrix(Vectors<const double> columns, Index row_count, Owner owner)
    : BlockedColumns(row_count) {
  dense_ = DenseColumns<double>(columns);
  column_count_ = columns.count;
  if (owner) owners_.push_back(std::move(owner));
}

DesignMatrix::DesignMatrix(MatrixView columns)
    : BlockedColumns(compute_padded_height(columns.rows())) {
  const auto storage = std::make_shared<Buffer<double>>(row_count_ * columns.cols());
  Matrix::Map(storage->data(), row_count_, columns.cols()).topRows(columns.rows()) = columns;
  for (Index j = 0; j < columns.cols(); ++j) append_dense(storage->data() + j * row_count_);
  owners_.push_back(storage);
}

DesignMatrix::DesignMatrix(BlockPointer block)
    : BlockedColumns(compute_padded_height(block->row_count())) {
  append_block(std::move(block));
}

void DesignMatrix::append_dense(const double* column) {
  dense_.pointers.push_back(column);
  ++column_count_;
}

void DesignMatrix::append_block(BlockPointer block) {
  const Index width = block->column_count();
  if (width == 0) return;
  blocks_.push_back({.first_column = column_count_,
                     .preceding_dense_count = dense_.count(),
                     .block = std::move(block)});
  column_count_ += width;
}

DesignMatrix::Location DesignMatrix::locate(Index j) const {
  const auto next = std::ranges::upper_bound(blocks_, j, {}, &BlockEntry::first_column);
  if (next == blocks_.begin()) return {.block = nullptr, .index = j};
  const BlockEntry& entry = *(next - 1);
  if (j < entry.end_column()) return {.block = &entry.block, .index = j - entry.first_column};
  return {.block = nullptr, .index = entry.preceding_dense_count + j - entry.end_column()};
}

DesignMatrix DesignMatrix::concatenate(std::span<const DesignMatrix> parts) {
  DesignMatrix result(parts.front().row_count());
  for (const DesignMatrix& part : parts) {
    for (Index j = 0; j < part.column_count();) {
      const auto [block, index] = part.locate(j);
      block != nullptr ? result.append_block(*block)
                       : result.append_dense(part.dense_.pointers[index]);
      j += block != nullptr ? (*block)->column_count() : 1;
    }
    for (const Owner& owner : part.owners_) {
      if (std::ranges::find(result.owners_, owner) == result.owners_.end())
        result.owners_.push_back(owner);
    }
  }
  return result;
}

DesignMatrix DesignMatrix::select_columns(std::span<const Index> indices, Index first_index) const {
  DesignMatrix result(row_count_);
  result.owners_ = owners_;
  result.dense_.pointers.reserve(std::min(dense_.count(), std::ssize(indices)));
  std::vector<Index> columns;
  for (auto next = indices.begin(); next != indices.end();) {
    const auto [block, index] = locate(*next - first_index);
    if (block == nullptr) {
      result.append_dense(dense_.pointers[index]);
      ++next;
      continue;
    }
    // The longest ascending sequence within the block.
    const Index origin = *next - index, width = (*block)->column_count();
    columns.assign(1, index);
    for (++next; next != indices.end(); ++next) {
      const Index column = *next - origin;
      if (column <= columns.back() || column >= width) break;
      columns.push_back(column);
    }
    result.append_block(std::ssize(columns) == width ? *block : (*block)->select_columns(columns));
  }
  return result;
}

std::vector<DesignMatrix> DesignMatrix::split() const {
  std::vector<DesignMatrix> parts;
  std::vector<Index> columns;
  for (Index first = 0, end = 0; first < column_count_; first = end) {
    const auto next = std::ranges::lower_bound(blocks_, first, {}, &BlockEntry::first_column);
    end = next == blocks_.end() ? column_count_ : next->first_column;
    if (end == first) end = next->end_column();
    columns.resize(end - first);
    std::iota(columns.begin(), columns.end(), first);
    parts.push_back(select_columns(columns));
  }
  return parts;
}

const ColumnBlock* DesignMatrix::get_single_block() const {
  return blocks_.size() == 1 && dense_.count() == 0 ? blocks_.front().block.get() : nullptr;
}

DesignMatrix DesignMatrix::gather_rows(RowSelection rows) const {
  const Index height = compute_padded_height(rows.count);
  std::vector<DesignMatrix> parts{DesignMatrix(height)};
  for (const DesignMatrix& part : split()) {
    const ColumnBlock* block = part.get_single_block();
    if (block != nullptr && !block->traits().is_dense) {
      parts.emplace_back(block->gather_rows(rows));
      continue;
    }
    const auto storage = std::make_shared<Buffer<double>>(height * part.column_count());
    const Vectors<double> copy{
        .data = storage->data(), .count = part.column_count(), .stride = height};
    part.copy_columns(rows, copy);
    parts.emplace_back(copy, height, storage);
  }
  return concatenate(parts);
}

BlockedColumns<float> DesignMatrix::convert_to_float32(RowRange rows,
                                                       Vectors<float> storage) const {
  kernels::get_active_table().convert_to_float32(dense_.slice(rows, 0, dense_.count()), storage);
  BlockedColumns<float> result(row_count_);
  result.column_count_ = column_count_;
  result.dense_ = DenseColumns<float>(storage);
  result.first_dense_row_ = rows.first;
  for (const auto& [first_column, preceding_dense_count, block] : blocks_) {
    result.blocks_.push_back({.first_column = first_column,
                              .preceding_dense_count = preceding_dense_count,
                              .block = block});
  }
  return result;
}

std::vector<Index> DesignMatrix::find_exclusive_columns() const {
  std::vector<Index> columns;
  for (const auto& [first_column, _, block] : blocks_) {
    if (!block->traits().is_exclusive || block->column_count() <= std::ssize(columns)) continue;
    columns.resize(block->column_count());
    std::iota(columns.begin(), columns.end(), first_column);
  }
  return columns;
}

std::pair<const void*, Index> DesignMatrix::get_column_id(Index j) const {
  const auto [block, index] = locate(j);
  if (block == nullptr) return {dense_.pointers[index], 0};
  return {block->get(), index};
}

Index DesignMatrix::count_entries(Index j) const {
  const auto [block, index] = locate(j);
  return block != nullptr ? (*block)->by_column().count_entries(index) : row_count_;
}

void DesignMatrix::for_each_entry(Index j, const EntryVisitor& visit) const {
  const auto [block, index] = locate(j);
  if (block != nullptr) return (*block)->by_column().for_each_in_row(index, visit);
  const double* column = dense_.pointers[index];
  for (Index row = 0; row < row_count_; ++row) {
    if (column[row] != 0) visit(row, column[row]);
  }
}

const double* DesignMatrix::view_column(Index j, Scratch<double>& scratch) const {
  const auto [block, index] = locate(j);
  if (block == nullptr) return dense_.pointers[index];
  double* column = scratch.reserve(row_count_);
  std::fill_n(column, row_count_, 0);
  (*block)->by_column().for_each_in_row(index,
                                        [&](Index row, double value) { column[row] = value; });
  return column;
}

void DesignMatrix::add_scaled_column(RowRange rows, Index j, double scale, const double* source,
                                     double* out) const {
  const auto [block, index] = locate(j);
  if (block == nullptr) {
    return kernels::get_linear_kernels<double>().multiply(
        dense_.slice(rows, index, 1), kernels::view_vector<const double>(&scale), source,
        kernels::view_vector(out));
  }
  if (source != out) std::copy_n(source, rows.count, out);
  const SparseMatrix& columns = (*block)->by_column();
  const auto begin = columns.indices.begin(), end = begin + columns.offsets[index + 1];
  for (auto row = std::lower_bound(begin + columns.offsets[index], end, rows.first);
       row != end && *row < rows.first + rows.count; ++row) {
    out[*row - rows.first] += scale * columns.values[row - begin];
  }
}

void DesignMatrix::copy_columns(RowSelection rows, Vectors<double> out) const {
  for_each_dense_run([&](DenseRun run) {
    for (Index j = 0; j < run.count; ++j) {
      const double* source = dense_.pointers[run.first_dense + j];
      double* target = out.data + (run.first_column + j) * out.stride;
      for (Index i = 0; i < rows.count; ++i) target[i] = source[rows[i]];
    }
  });
  for (const BlockEntry& entry : blocks_)
    entry.block->copy_columns(rows, skip_elements(out, entry.first_column * out.stride));
}

void DesignMatrix::copy_rows(RowSelection rows, Vectors<double> out) const {
  for (Index i = 0; i < rows.count; ++i) {
    copy_columns(rows.slice({.first = i, .count = 1}),
                 {.data = out.data + i * out.stride, .count = column_count_, .stride = 1});
  }
}

SparseMatrix DesignMatrix::copy_to_sparse(RowSelection rows) const {
  std::vector<SparseMatrix> block_entries(blocks_.size());
  for (std::size_t k = 0; k < blocks_.size(); ++k)
    blocks_[k].block->read_rows(rows, block_entries[k]);
  SparseMatrix result{.column_count = column_count_};
  for (Index i = 0; i < rows.count; ++i, result.finish_row()) {
    for (Index j = 0, dense_index = 0, k = 0; j < column_count_;) {
      const auto append = [&](Index column, double value) {
        if (value != 0) result.append(j + column, value);
      };
      if (k < std::ssize(blocks_) && blocks_[k].first_column == j) {
        block_entries[k].for_each_in_row(i, append);
        j = blocks_[k++].end_column();
      } else {
        append(0, dense_.pointers[dense_index++][rows[i]]);
        ++j;
      }
    }
  }
  return result;
}

}  // namespace logitcore
