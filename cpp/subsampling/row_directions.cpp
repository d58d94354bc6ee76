#include "subsampling/row_directions.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace logitcore {
namespace {

constexpr Index direction_group_size = 6;
// An entry v is stored as round(row_unit v) + row_zero, and a probe's as trunc(probe_unit v).
constexpr double row_unit = 127;
constexpr int row_zero = 128;
constexpr double probe_unit = 32767;

Matrix invert_upper_triangle(const Matrix& upper) {
  Matrix inverse = Matrix::Zero(upper.rows(), upper.cols());
  for (Index j = 0; j < upper.cols(); ++j) {
    inverse(j, j) = 1;
    for (Index k = 0; k < j; ++k) inverse.col(j) -= upper(k, j) * inverse.col(k);
    inverse.col(j) /= upper(j, j);
  }
  return inverse;
}

}  // namespace

RowDirections::RowDirections(const DesignMatrix& design, const Matrix& covariance_factor)
    : size_(design.column_count()),
      covariance_factor_(covariance_factor),
      inverse_factor_(invert_upper_triangle(covariance_factor)),
      // The last row is read up to the length of a probe.
      bytes_(design.row_count() * size_ + kernels::row_multiple) {
  for (Index first = 0; first < size_; first += direction_group_size) {
    std::vector<Index> columns(std::min(first + direction_group_size, size_));
    std::iota(columns.begin(), columns.end(), 0);
    leading_columns_.push_back(design.select_columns(columns));
  }
}

void RowDirections::store_rows(RowRange rows, Scratch<double>& scratch, double* sds) {
  // Shorter than a block, so that the products stay in the first-level cache.
  constexpr Index tile_rows = 64;
  const Index size = size_;
  double* products = scratch.reserve((size + 1) * tile_rows);
  double* factors = products + size * tile_rows;
  for (Index offset = 0; offset < rows.count; offset += tile_rows) {
    const RowRange tile{.first = rows.first + offset,
                        .count = std::min(tile_rows, rows.count - offset)};
    for (Index first = 0; first < size; first += direction_group_size) {
      const Index count = std::min(direction_group_size, size - first);
      leading_columns_[first / direction_group_size].multiply(
          tile, {.data = &covariance_factor_(0, first), .count = count, .stride = size}, nullptr,
          {.data = products + first * tile_rows, .count = count, .stride = tile_rows});
    }
    std::fill_n(factors, tile.count, 0);
    for (Index j = 0; j < size; ++j) {
      const double* column = products + j * tile_rows;
      for (Index i = 0; i < tile.count; ++i) factors[i] += column[i] * column[i];
    }
    for (Index i = 0; i < tile.count; ++i) {
      const double sd = sds[offset + i] = std::sqrt(factors[i]);
      // Such a row is never drawn: its rate is zero, or it is exact.
      if (!std::isnormal(sd)) continue;
      const double factor = row_unit / sd;
      std::uint8_t* out = &bytes_[(tile.first + i) * size];
      for (Index j = 0; j < size; ++j)
        out[j] = static_cast<std::uint8_t>(factor * products[j * tile_rows + i] + (row_zero + 0.5));
    }
  }
}

void RowDirections::set_probe(VectorView step, Probe& probe, Scratch<double>& scratch) const {
  auto whitened = Vector::Map(scratch.reserve(inverse_factor_.row_count()), size_);
  inverse_factor_.multiply(inverse_factor_.all_rows(), view_vectors(step), nullptr,
                           kernels::view_vector(whitened.data()));
  const double factor = probe_unit / std::max(1.0, whitened.norm());
  probe.entries.resize(kernels::pad_count(size_));
  int sum = 0;
  for (Index j = 0; j < size_; ++j) {
    probe.entries[j] = static_cast<std::int16_t>(factor * whitened[j]);
    sum += std::abs(probe.entries[j]);
  }
  // The errors of the row's entries, and then of the probe's.
  probe.error = (0.5 * sum / row_unit + std::sqrt(static_cast<double>(size_))) / probe_unit;
}

void RowDirections::bound_cosines(std::span<const Index> rows, const Probe& probe,
                                  double* out) const {
  for (const Index row : rows) {
    Eigen::internal::prefetch(&bytes_[row * size_]);
    Eigen::internal::prefetch(&bytes_[(row + 1) * size_]);
  }
  for (const Index row : rows) {
    const std::uint8_t* bytes = &bytes_[row * size_];
    int product = 0;
    for (std::size_t j = 0; j < probe.entries.size(); ++j)
      product += static_cast<std::int16_t>(bytes[j] - row_zero) * probe.entries[j];
    *out++ = std::abs(product) * (1 / (row_unit * probe_unit)) + probe.error;
  }
}

}  // namespace logitcore
