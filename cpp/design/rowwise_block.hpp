#pragma once

#include <algorithm>
#include <array>

#include "design/column_block.hpp"

namespace logitcore {

// Derives a block's products from `Derived::make_reader()`. That returns a function read(row,
// visit), which calls visit(column, value) on each entry of the row. A reader holds its pointers by
// value, so they stay in registers.
template <class Derived>
class RowwiseBlock : public ColumnBlock {
 public:
  void add_product(RowRange rows, Vectors<const double> coefficients,
                   Vectors<double> out) const override {
    multiply(rows, coefficients, out);
  }
  void add_product(RowRange rows, Vectors<const float> coefficients,
                   Vectors<float> out) const final {
    multiply(rows, coefficients, out);
  }
  void add_transpose_product(RowRange rows, Vectors<const double> vectors,
                             Vectors<double> out) const override {
    transpose_multiply(rows, vectors, out);
  }
  void add_transpose_product(RowRange rows, Vectors<const float> vectors,
                             Vectors<float> out) const final {
    transpose_multiply(rows, vectors, out);
  }

  void read_rows(RowSelection rows, SparseMatrix& out) const override {
    const auto read = get_reader();
    out.column_count = column_count();
    if (traits().is_exclusive) {
      out.offsets.resize(rows.count + 1);
      out.indices.resize(rows.count);
      out.values.resize(rows.count);
      for (Index i = 0; i < rows.count; ++i) {
        std::int32_t index = 0;
        double entry = 0;
        if (rows[i] < row_count()) {
          read(rows[i], [&](Index column, double value) {
            index = static_cast<std::int32_t>(column);
            entry = value;
          });
        }
        out.offsets[i + 1] = i + 1;
        out.indices[i] = index;
        out.values[i] = entry;
      }
      return;
    }
    out.clear();
    for (Index i = 0; i < rows.count; ++i, out.finish_row()) {
      if (rows[i] < row_count())
        read(rows[i], [&](Index column, double value) { out.append(column, value); });
    }
  }

  void copy_columns(RowSelection rows, Vectors<double> out) const override {
    const auto read = get_reader();
    for (Index j = 0; j < column_count(); ++j)
      std::fill_n(out.data + j * out.stride, rows.count, 0);
    for (Index i = 0; i < rows.count; ++i) {
      if (rows[i] < row_count())
        read(rows[i],
             [&](Index column, double value) { out.data[column * out.stride + i] += value; });
    }
  }

 protected:
  Index count_stored_rows(RowRange rows) const {
    return std::clamp<Index>(row_count() - rows.first, 0, rows.count);
  }

 private:
  friend Derived;
  explicit RowwiseBlock(Traits traits) : ColumnBlock(traits) {}

  auto get_reader() const { return static_cast<const Derived&>(*this).make_reader(); }

  // Calls action.operator()<size>(first) for groups of vectors, which share the decoding of a row.
  static void for_each_group(Index count, const auto& action) {
    constexpr int group_size = 4;
    Index first = 0;
    for (; first + group_size <= count; first += group_size)
      action.template operator()<group_size>(first);
    for (; first < count; ++first) action.template operator()<1>(first);
  }

  template <class T>
  void multiply(RowRange rows, Vectors<const T> coefficients, Vectors<T> out) const {
    const auto read = get_reader();
    const Index count = count_stored_rows(rows);
    for_each_group(out.count, [&]<int size>(Index first) {
      const T* source = coefficients.data + first * coefficients.stride;
      T* target = out.data + first * out.stride;
      for (Index i = 0; i < count; ++i) {
        std::array<T, size> sums;
        for (int k = 0; k < size; ++k) sums[k] = target[k * out.stride + i];
        read(rows.first + i, [&](Index column, double value) {
          for (int k = 0; k < size; ++k)
            sums[k] += static_cast<T>(value) * source[k * coefficients.stride + column];
        });
        for (int k = 0; k < size; ++k) target[k * out.stride + i] = sums[k];
      }
    });
  }

  template <class T>
  void transpose_multiply(RowRange rows, Vectors<const T> vectors, Vectors<T> out) const {
    const auto read = get_reader();
    const Index count = count_stored_rows(rows);
    for_each_group(out.count, [&]<int size>(Index first) {
      const T* source = vectors.data + first * vectors.stride;
      T* target = out.data + first * out.stride;
      for (Index i = 0; i < count; ++i) {
        std::array<T, size> factors;
        for (int k = 0; k < size; ++k) factors[k] = source[k * vectors.stride + i];
        read(rows.first + i, [&](Index column, double value) {
          for (int k = 0; k < size; ++k)
            target[k * out.stride + column] += static_cast<T>(value) * factors[k];
        });
      }
    });
  }
};

}  // namespace logitcore
