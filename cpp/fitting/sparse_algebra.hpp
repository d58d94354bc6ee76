// Operations on sparse vectors, such as those of a basis. They are the rows of a `SparseMatrix`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/dense.hpp"
#include "design/sparse_matrix.hpp"

namespace logitcore {

using Indices = std::vector<Index>;

// 0, ..., count - 1.
Indices list_indices(Index count);
// The indices below `count` that are not in `excluded`.
Indices list_complement(std::span<const Index> excluded, Index count);
// Fixed pseudo-random numbers in (0.5, 1). A sum of vectors with these weights is zero only if all
// the vectors are.
Vector make_generic_weights(Index count);

// The unit vectors along `indices`.
SparseMatrix make_unit_vectors(std::span<const Index> indices, Index size);
void append_nonzeros(SparseMatrix& vectors, VectorView vector);
// Appends `scale` times vector `index` of `source`.
void append_scaled(SparseMatrix& vectors, const SparseMatrix& source, Index index, double scale);

VectorView view_values(const SparseMatrix& vectors, Index index);
double get_entry(const SparseMatrix& vectors, Index index, Index column);
Vector expand_vector(const SparseMatrix& vectors, Index index);

// The sum of the vectors times `coefficients`.
Vector combine_vectors(const SparseMatrix& vectors, VectorView coefficients);
// Each vector's dot product with `other`.
Vector compute_dot_products(const SparseMatrix& vectors, VectorView other);
// The same, of their magnitudes.
Vector compute_weighted_norms(const SparseMatrix& vectors, VectorView weights);

// A sum of sparse vectors, at a cost that is independent of `size`.
class SparseAccumulator {
 public:
  explicit SparseAccumulator(Index size) : sums_(size), is_used_(size) {}

  void add(const SparseMatrix& vectors, Index index, double scale) {
    vectors.for_each_in_row(index, [&](Index j, double value) {
      if (!is_used_[j]) used_.push_back(j);
      is_used_[j] = 1;
      sums_[j] += scale * value;
    });
  }
  // Appends the entries for which is_significant(index, value) to `out`, and resets the sum.
  void flush(SparseMatrix& out, const auto& is_significant) {
    std::ranges::sort(used_);
    for (const Index j : used_) {
      if (is_significant(j, sums_[j])) out.append(j, sums_[j]);
      sums_[j] = is_used_[j] = 0;
    }
    used_.clear();
    out.finish_row();
  }

 private:
  std::vector<double> sums_;
  std::vector<std::uint8_t> is_used_;
  Indices used_;
};

SparseMatrix multiply(const SparseMatrix& left, const SparseMatrix& right);

struct DistinctDirections {
  SparseMatrix directions;  // Of unit length.
  Indices index_by_vector;
};

// No vector may be zero.
DistinctDirections find_distinct_directions(const SparseMatrix& vectors);

}  // namespace logitcore
