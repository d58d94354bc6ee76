// Products with the design. Each works on tiles whose sums fit in registers.
#pragma once

#include "kernels/kernels.hpp"
#include "kernels/simd/math.hpp"

namespace logitcore::kernels::LOGITCORE_SIMD_PATH {

// How many vectors share a tile: 32 registers hold 6 x 4 sums, and 16 hold 3 x 4.
constexpr Index tile_vectors = XSIMD_WITH_AVX512F || XSIMD_WITH_NEON64 ? 6 : 3;
constexpr int tile_width = 4;
// The default of four chains shares one pass over the design, on a narrower tile if necessary.
constexpr int default_batch_size = 4;
template <int vectors>
constexpr int group_width = vectors > tile_vectors ? tile_width - 1 : tile_width;

constexpr Index min_index(Index a, Index b) { return a < b ? a : b; }

template <int size = tile_vectors, class Action>
XSIMD_INLINE void call_with_size(Index requested, Index first, const Action& action) {
  if (requested == size) {
    action.template operator()<size>(first);
  } else if constexpr (size > 1) {
    call_with_size<size - 1>(requested, first, action);
  }
}

// Calls action.operator()<size>(first) for groups that cover `count` vectors. The sizes are
// balanced, because two medium groups run faster than a full and a very small one.
template <class Action>
XSIMD_INLINE void for_each_group(Index count, const Action& action) {
  for (Index first = 0; first < count;) {
    const Index remaining = count - first;
    Index size = min_index(remaining, tile_vectors);
    if (remaining > tile_vectors && remaining < 2 * tile_vectors) size = (remaining + 1) / 2;
    call_with_size(size, first, action);
    first += size;
  }
}

struct TileIndex {
  int row;
  int column;
};

// The k-th cell of a tile. Its shorter side varies faster, as that stays in the spare registers.
template <int row_count, int columns>
XSIMD_INLINE TileIndex get_tile_index(int k) {
  if (row_count < columns) return {.row = k % row_count, .column = k / row_count};
  return {.row = k / columns, .column = k % columns};
}

template <int vectors, int width, class T>
XSIMD_INLINE void multiply_tile(Columns<T> x, Index row, Vectors<const T> coefficients,
                                Vectors<const T> initial, Vectors<T> out) {
  Batch<T> sums[vectors][width];
#pragma GCC unroll 32
  for (int k = 0; k < vectors * width; ++k) {
    const int v = k / width, w = k % width;
    sums[v][w] = initial.data != nullptr
                     ? load(initial.data + v * initial.stride + row + w * lanes<T>)
                     : Batch<T>(0);
  }
  for (Index j = 0; j < x.count; ++j) {
    const T* column = x.data[j] + x.first_row + row;
#pragma GCC unroll 32
    for (int k = 0; k < vectors * width; ++k) {
      const auto [v, w] = get_tile_index<vectors, width>(k);
      const Batch<T> coefficient = coefficients.data[v * coefficients.stride + j];
      sums[v][w] = fma(load(column + w * lanes<T>), coefficient, sums[v][w]);
    }
  }
#pragma GCC unroll 32
  for (int k = 0; k < vectors * width; ++k) {
    const int v = k / width, w = k % width;
    sums[v][w].store_unaligned(out.data + v * out.stride + row + w * lanes<T>);
  }
}

template <int vectors, class T>
void multiply_strip(Columns<T> x, Vectors<const T> coefficients, Vectors<const T> initial,
                    Vectors<T> out) {
  constexpr int width = vectors == 1 ? 2 * tile_width : group_width<vectors>;
  Index row = 0;
  for (; row + width * lanes<T> <= x.row_count; row += width * lanes<T>)
    multiply_tile<vectors, width>(x, row, coefficients, initial, out);
  for (; row + 2 * lanes<T> <= x.row_count; row += 2 * lanes<T>)
    multiply_tile<vectors, 2>(x, row, coefficients, initial, out);
  if (row < x.row_count) multiply_tile<vectors, 1>(x, row, coefficients, initial, out);
}

// The hardware prefetcher follows only a few columns at once, so a wide design is read in strips.
template <int vectors, class T>
void multiply_group(Columns<T> x, Vectors<const T> coefficients, const T* offset, Vectors<T> out) {
  constexpr Index strip_width = 10;
  Vectors<const T> initial{offset, vectors, 0};
  Index first = 0;
  do {
    const Index remaining = x.count - first;
    const Index width = remaining < 2 * strip_width ? remaining : strip_width;
    multiply_strip<vectors, T>({x.data + first, width, x.first_row, x.row_count},
                               {coefficients.data + first, vectors, coefficients.stride}, initial,
                               out);
    initial = {out.data, vectors, out.stride};
    first += width;
  } while (first < x.count);
}

template <class T>
Vectors<T> drop_first(Vectors<T> vectors, Index first) {
  return {vectors.data + first * vectors.stride, vectors.count - first, vectors.stride};
}

template <class T>
void multiply(Columns<T> x, Vectors<const T> coefficients, const T* offset, Vectors<T> out) {
  if (coefficients.count == default_batch_size)
    return multiply_group<default_batch_size>(x, coefficients, offset, out);
  for_each_group(coefficients.count, [&]<int size>(Index first) {
    multiply_group<size>(x, drop_first(coefficients, first), offset, drop_first(out, first));
  });
}

template <int count, class T>
void transpose_multiply_group(Columns<T> x, Vectors<const T> vectors, Vectors<T> out) {
  constexpr int width = group_width<count>;
  for (Index first = 0; first < x.count; first += width) {
    // A tile that extends past the last column repeats that column, and its extra sums are dropped.
    const T* columns[width];
    for (int w = 0; w < width; ++w) {
      columns[w] = x.data[min_index(first + w, x.count - 1)] + x.first_row;
    }
    Batch<T> sums[width][count];
#pragma GCC unroll 32
    for (int k = 0; k < width * count; ++k) sums[k / count][k % count] = T{0};
    for (Index row = 0; row < x.row_count; row += lanes<T>) {
#pragma GCC unroll 32
      for (int k = 0; k < width * count; ++k) {
        const auto [w, v] = get_tile_index<width, count>(k);
        sums[w][v] =
            fma(load(columns[w] + row), load(vectors.data + v * vectors.stride + row), sums[w][v]);
      }
    }
#pragma GCC unroll 32
    for (int k = 0; k < width * count; ++k) {
      const int w = k / count, v = k % count;
      if (first + w < x.count) out.data[v * out.stride + first + w] += reduce_add(sums[w][v]);
    }
  }
}

template <class T>
void transpose_multiply(Columns<T> x, Vectors<const T> vectors, Vectors<T> out) {
  if (vectors.count == default_batch_size)
    return transpose_multiply_group<default_batch_size>(x, vectors, out);
  for_each_group(vectors.count, [&]<int size>(Index first) {
    transpose_multiply_group<size>(x, drop_first(vectors, first), drop_first(out, first));
  });
}

// A strip of weighted columns of b stays in the first-level cache while the columns of a are read.
inline void compute_gram(Columns<double> a, Columns<double> b, const double* weight, double* out,
                         Index stride) {
  constexpr Index strip_rows = 512;
  alignas(64) double strip[tile_vectors * strip_rows];
  const bool symmetric = a.data == b.data;
  for (Index first_row = 0; first_row < a.row_count; first_row += strip_rows) {
    const Index row_count = min_index(strip_rows, a.row_count - first_row);
    for_each_group(b.count, [&]<int size>(Index first) {
      for (Index v = 0; v < size; ++v) {
        const double* column = b.data[first + v] + b.first_row + first_row;
        for (Index row = 0; row < row_count; row += lanes<double>) {
          (load(column + row) * load(weight + first_row + row))
              .store_aligned(strip + v * row_count + row);
        }
      }
      const Index skipped_count = symmetric ? first : 0;
      transpose_multiply_group<size, double>(
          {a.data + skipped_count, a.count - skipped_count, a.first_row + first_row, row_count},
          {strip, size, row_count}, {out + first * stride + skipped_count, size, stride});
    });
  }
}

}  // namespace logitcore::kernels::LOGITCORE_SIMD_PATH
