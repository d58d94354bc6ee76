// The products of a design that are built on those of its blocks.
#include <algorithm>
#include <array>
#include <vector>

#include "design/design_matrix.hpp"

namespace logitcore {
namespace {

using kernels::view_vector;

// A scattered entry of a block costs about as much as this many entries in a SIMD kernel.
constexpr double sparse_entry_cost = 4;

// A part of a Gram matrix, as seen from a pair of operands: entry (i, j) belongs to column i of the
// first and column j of the second.
struct GramView {
  double* data;
  Index first_stride;
  Index second_stride;

  double& operator()(Index i, Index j) const { return data[i * first_stride + j * second_stride]; }
  GramView transposed() const {
    return {.data = data, .first_stride = second_stride, .second_stride = first_stride};
  }
};

// Some rows of a block.
struct SparseTile {
  SparseMatrix entries;
  bool is_exclusive = false;

  // Calls visit(row, column, value).
  void for_each_entry(const auto& visit) const {
    const std::int32_t* indices = entries.indices.data();
    const double* values = entries.values.data();
    const Index row_count = entries.row_count();
    if (is_exclusive) {
      for (Index i = 0; i < row_count; ++i) visit(i, indices[i], values[i]);
      return;
    }
    for (Index i = 0; i < row_count; ++i)
      entries.for_each_in_row(i, [&](Index column, double value) { visit(i, column, value); });
  }
};

// The decoded blocks of one operand. A thread reuses their memory.
void read_tiles(const auto& blocks, RowSelection rows, std::vector<SparseTile>& tiles) {
  tiles.resize(std::max(tiles.size(), blocks.size()));
  for (std::size_t k = 0; k < blocks.size(); ++k) {
    blocks[k].block->read_rows(rows, tiles[k].entries);
    tiles[k].is_exclusive = blocks[k].block->traits().is_exclusive;
  }
}

template <int width>
void add_dense_products(const SparseTile& tile, kernels::Columns<double> dense, Index first,
                        const double* weights, GramView out) {
  std::array<const double*, width> columns{};
  for (int k = 0; k < width; ++k) columns[k] = dense.data[first + k] + dense.first_row;
  tile.for_each_entry([=](Index i, Index column, double value) {
    const double factor = weights[i] * value;
    for (int k = 0; k < width; ++k) out(column, first + k) += factor * columns[k][i];
  });
}

void add_tile_gram(const SparseTile& tile, kernels::Columns<double> dense, const double* weights,
                   GramView out) {
  Index first = 0;
  for (; first + 4 <= dense.count; first += 4)
    add_dense_products<4>(tile, dense, first, weights, out);
  for (; first + 2 <= dense.count; first += 2)
    add_dense_products<2>(tile, dense, first, weights, out);
  if (first < dense.count) add_dense_products<1>(tile, dense, first, weights, out);
}

// If the tiles are the same, only the entries (i, j <= i) are computed.
void add_tile_gram(const SparseTile& first, const SparseTile& second, const double* weights,
                   GramView out) {
  const std::int32_t* indices = first.entries.indices.data();
  const double* values = first.entries.values.data();
  if (first.is_exclusive) {
    return second.for_each_entry([=](Index i, Index column, double value) {
      out(indices[i], column) += weights[i] * value * values[i];
    });
  }
  const Index* offsets = first.entries.offsets.data();
  const bool is_symmetric = &first == &second;
  Index entry_index = 0;
  second.for_each_entry([&](Index i, Index column, double value) {
    const double factor = weights[i] * value;
    for (Index k = is_symmetric ? entry_index++ : offsets[i]; k < offsets[i + 1]; ++k)
      out(indices[k], column) += factor * values[k];
  });
}

}  // namespace

double DesignMatrix::entry_count() const {
  auto count = static_cast<double>(row_count_ * dense_.count());
  for (const BlockEntry& entry : blocks_) count += entry.block->traits().entry_count;
  return count;
}

double DesignMatrix::estimate_product_cost() const {
  const auto dense_count = static_cast<double>(dense_.count());
  return dense_count +
         sparse_entry_cost * (entry_count() / static_cast<double>(row_count_) - dense_count);
}

double DesignMatrix::estimate_gram_cost() const {
  const auto dense_count = static_cast<double>(dense_.count());
  const double sparse_count = entry_count() / static_cast<double>(row_count_) - dense_count;
  // The dense kernel also reuses each load, which doubles its advantage.
  return static_cast<double>(row_count_) *
         (dense_count * dense_count / 2 +
          2 * sparse_entry_cost * sparse_count * (dense_count + (sparse_count + 1) / 2));
}

void DesignMatrix::multiply(VectorView theta, const double* offset, double* out,
                            ExecutionContext& context) const {
  const auto visit = [&](RowRange rows, Scratch<double>&) {
    const double* block_offset = offset != nullptr ? offset + rows.first : nullptr;
    multiply(rows, view_vectors(theta), block_offset, view_vector(out + rows.first));
  };
  map_blocks(row_count(), 8 * estimate_product_cost(), context, visit);
}

void DesignMatrix::multiply_rows(RowSelection rows, Vectors<const double> coefficients,
                                 Vectors<double> out, Scratch<double>& scratch) const {
  const Index padded_count = kernels::pad_count(rows.count);
  // A loop that only copies keeps many cache misses in flight.
  auto tile =
      Matrix::Map(scratch.reserve(padded_count * dense_.count()), padded_count, dense_.count());
  for (Index j = 0; j < dense_.count(); ++j) {
    const double* source = dense_.pointers[j];
    for (Index i = 0; i < rows.count; ++i) tile(i, j) = source[rows[i]];
  }
  tile.bottomRows(padded_count - rows.count).setZero();

  thread_local std::vector<SparseTile> tiles;
  read_tiles(blocks_, rows, tiles);
  for (Index k = 0; k < coefficients.count; ++k) {
    const double* theta = coefficients.data + k * coefficients.stride;
    auto sums = Vector::Map(out.data + k * out.stride, padded_count).setZero();
    for_each_dense_run([&](DenseRun run) {
      sums.noalias() += tile.middleCols(run.first_dense, run.count) *
                        Vector::Map(theta + run.first_column, run.count);
    });
    for (std::size_t b = 0; b < blocks_.size(); ++b) {
      tiles[b].for_each_entry([&, first = blocks_[b].first_column](Index i, Index j, double x) {
        sums[i] += theta[first + j] * x;
      });
    }
  }
}

void DesignMatrix::multiply_magnitudes(VectorView theta, double* out,
                                       ExecutionContext& context) const {
  map_blocks(row_count(), 16 * estimate_product_cost(), context, [&](RowRange rows, auto&) {
    auto sums = Vector::Map(out + rows.first, rows.count).setZero();
    for_each_dense_run([&](DenseRun run) {
      for (Index j = 0; j < run.count; ++j) {
        const double* column = dense_.pointers[run.first_dense + j] + rows.first;
        sums += theta[run.first_column + j] * Vector::Map(column, rows.count).cwiseAbs();
      }
    });
    thread_local std::vector<SparseTile> tiles;
    read_tiles(blocks_, rows, tiles);
    for (std::size_t k = 0; k < blocks_.size(); ++k) {
      tiles[k].for_each_entry([&, first = blocks_[k].first_column](Index i, Index j, double x) {
        sums[i] += theta[first + j] * std::abs(x);
      });
    }
  });
}

Vector DesignMatrix::transpose_matvec(const double* values, ExecutionContext& context) const {
  const auto add_block = [&](RowRange rows, Scratch<double>&, double* sums) {
    add_transpose_product(rows, view_vector(values + rows.first), view_vector(sums));
  };
  return sum_over_blocks(row_count(), 8 * estimate_product_cost(), column_count(), context,
                         add_block);
}

Matrix DesignMatrix::compute_gram(const double* weights, ExecutionContext& context) const {
  const Index size = column_count();
  const auto add_block = [&](RowRange rows, Scratch<double>&, double* sums) {
    add_gram(rows, *this, weights + rows.first, sums, size);
  };
  const double operations_per_row = 2 * estimate_gram_cost() / static_cast<double>(row_count());
  const Vector sums =
      sum_over_blocks(row_count(), operations_per_row, size * size, context, add_block);
  return Matrix::Map(sums.data(), size, size).selfadjointView<Eigen::Lower>();
}

void DesignMatrix::add_gram(RowRange rows, const DesignMatrix& other, const double* weights,
                            double* out, Index stride) const {
  const bool is_symmetric = this == &other;
  // Calls add(view) unless the pair's part of the result is in the undefined triangle.
  const auto add_pair = [&](Index first_row, Index first_column, const auto& add) {
    if (is_symmetric && first_row < first_column) return;
    add(GramView{.data = out + first_column * stride + first_row,
                 .first_stride = 1,
                 .second_stride = stride});
  };
  for_each_dense_run([&](DenseRun a) {
    other.for_each_dense_run([&](DenseRun b) {
      add_pair(a.first_column, b.first_column, [&](GramView view) {
        kernels::get_active_table().compute_gram(slice(rows, a), other.slice(rows, b), weights,
                                                 view.data, stride);
      });
    });
  });
  if (is_dense() && other.is_dense()) return;

  thread_local std::vector<SparseTile> tiles, second_tiles;
  read_tiles(blocks_, rows, tiles);
  if (!is_symmetric) read_tiles(other.blocks_, rows, second_tiles);
  const std::vector<SparseTile>& other_tiles = is_symmetric ? tiles : second_tiles;
  for (std::size_t k = 0; k < blocks_.size(); ++k) {
    other.for_each_dense_run([&](DenseRun run) {
      add_pair(blocks_[k].first_column, run.first_column, [&](GramView view) {
        add_tile_gram(tiles[k], other.slice(rows, run), weights, view);
      });
    });
    for (std::size_t l = 0; l < other.blocks_.size(); ++l) {
      add_pair(blocks_[k].first_column, other.blocks_[l].first_column,
               [&](GramView view) { add_tile_gram(tiles[k], other_tiles[l], weights, view); });
    }
  }
  for (std::size_t l = 0; l < other.blocks_.size(); ++l) {
    for_each_dense_run([&](DenseRun run) {
      add_pair(run.first_column, other.blocks_[l].first_column, [&](GramView view) {
        add_tile_gram(other_tiles[l], slice(rows, run), weights, view.transposed());
      });
    });
  }
}

void DesignMatrix::add_gram_diagonal(RowRange rows, const double* weights, double* out) const {
  for_each_dense_run([&](DenseRun run) {
    for (Index j = 0; j < run.count; ++j) {
      const auto column = dense_.slice(rows, run.first_dense + j, 1);
      kernels::get_active_table().compute_gram(column, column, weights, out + run.first_column + j,
                                               1);
    }
  });
  thread_local std::vector<SparseTile> tiles;
  read_tiles(blocks_, rows, tiles);
  for (std::size_t k = 0; k < blocks_.size(); ++k) {
    tiles[k].for_each_entry([=, sums = out + blocks_[k].first_column](Index i, Index j, double x) {
      sums[j] += weights[i] * x * x;
    });
  }
}

void DesignMatrix::compute_row_quadratic_forms(MatrixView covariance_factor, double* out,
                                               ExecutionContext& context) const {
  const bool has_views = std::ranges::any_of(
      blocks_, [](const BlockEntry& entry) { return entry.block->traits().is_dense; });
  const auto visit = [&](RowRange rows, Scratch<double>& scratch) {
    if (!has_views)
      return compute_row_quadratic_forms(covariance_factor, rows, scratch, out + rows.first);
    // The user's columns are copied to the kernels' format, a block of rows at a time.
    const Index stored_count = blocks_.front().block->row_count() - rows.first;
    gather_rows(
        RowRange{.first = rows.first, .count = std::clamp<Index>(stored_count, 0, rows.count)})
        .compute_row_quadratic_forms(covariance_factor, {.first = 0, .count = rows.count}, scratch,
                                     out + rows.first);
  };
  map_blocks(row_count(), estimate_product_cost() * static_cast<double>(covariance_factor.cols()),
             context, visit);
}

void DesignMatrix::compute_row_quadratic_forms(MatrixView covariance_factor, RowRange rows,
                                               Scratch<double>& scratch, double* out) const {
  const Index group_size = is_dense() ? 6 : 12;
  double* products = scratch.reserve(group_size * rows.count);
  auto sums = Eigen::Map<Eigen::ArrayXd>(out, rows.count).setZero();
  for (Index first = 0; first < covariance_factor.cols(); first += group_size) {
    const auto vectors =
        covariance_factor.middleCols(first, std::min(group_size, covariance_factor.cols() - first));
    const Vectors<double> target{.data = products, .count = vectors.cols(), .stride = rows.count};
    if (is_dense()) {
      // The factor is usually triangular, and columns that multiply only zeros are skipped.
      auto x = dense_.slice(rows, 0, dense_.count());
      while (x.count > 0 && (vectors.row(x.count - 1).array() == 0).all()) --x.count;
      kernels::get_linear_kernels<double>().multiply(x, view_vectors(vectors), nullptr, target);
    } else {
      multiply(rows, view_vectors(vectors), nullptr, target);
    }
    for (Index k = 0; k < vectors.cols(); ++k) {
      sums += Eigen::Map<Eigen::ArrayXd>(products + k * rows.count, rows.count).square();
    }
  }
}

}  // namespace logitcore
