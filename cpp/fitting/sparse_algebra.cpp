#include "fitting/sparse_algebra.hpp"

#include <bit>
#include <cmath>
#include <numeric>
#include <unordered_set>

#include "base/random.hpp"

namespace logitcore {

Indices list_indices(Index count) {
  Indices indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

Indices list_complement(std::span<const Index> excluded, Index count) {
  Indices indices = list_indices(count);
  for (const Index index : excluded) indices[index] = -1;
  std::erase(indices, -1);
  return indices;
}

Vector make_generic_weights(Index count) {
  Random random(0, 0);
  Vector weights(count);
  for (double& weight : weights) weight = (1 + random.draw_uniform()) / 2;
  return weights;
}

SparseMatrix make_unit_vectors(std::span<const Index> indices, Index size) {
  SparseMatrix vectors{.column_count = size};
  for (const Index index : indices) {
    vectors.append(index, 1);
    vectors.finish_row();
  }
  return vectors;
}

void append_nonzeros(SparseMatrix& vectors, VectorView vector) {
  for (Index j = 0; j < vector.size(); ++j) {
    if (vector[j] != 0) vectors.append(j, vector[j]);
  }
  vectors.finish_row();
}

void append_scaled(SparseMatrix& vectors, const SparseMatrix& source, Index index, double scale) {
  source.for_each_in_row(index, [&](Index j, double value) { vectors.append(j, scale * value); });
  vectors.finish_row();
}

VectorView view_values(const SparseMatrix& vectors, Index index) {
  return Vector::Map(vectors.values.data() + vectors.offsets[index], vectors.count_entries(index));
}

double get_entry(const SparseMatrix& vectors, Index index, Index column) {
  const auto begin = vectors.indices.begin(), end = begin + vectors.offsets[index + 1];
  const auto entry = std::lower_bound(begin + vectors.offsets[index], end, column);
  return entry != end && *entry == column ? vectors.values[entry - begin] : 0;
}

Vector expand_vector(const SparseMatrix& vectors, Index index) {
  Vector vector = Vector::Zero(vectors.column_count);
  vectors.for_each_in_row(index, [&](Index j, double value) { vector[j] = value; });
  return vector;
}

Vector combine_vectors(const SparseMatrix& vectors, VectorView coefficients) {
  Vector sum = Vector::Zero(vectors.column_count);
  for (Index i = 0; i < vectors.row_count(); ++i)
    vectors.for_each_in_row(i, [&](Index j, double value) { sum[j] += coefficients[i] * value; });
  return sum;
}

Vector compute_dot_products(const SparseMatrix& vectors, VectorView other) {
  Vector sums = Vector::Zero(vectors.row_count());
  for (Index i = 0; i < sums.size(); ++i)
    vectors.for_each_in_row(i, [&](Index j, double value) { sums[i] += value * other[j]; });
  return sums;
}

Vector compute_weighted_norms(const SparseMatrix& vectors, VectorView weights) {
  SparseMatrix magnitudes = vectors;
  for (double& value : magnitudes.values) value = std::abs(value);
  return compute_dot_products(magnitudes, weights);
}

SparseMatrix multiply(const SparseMatrix& left, const SparseMatrix& right) {
  SparseMatrix product{.column_count = right.column_count};
  SparseAccumulator sum(right.column_count);
  for (Index i = 0; i < left.row_count(); ++i) {
    left.for_each_in_row(i, [&](Index k, double value) { sum.add(right, k, value); });
    sum.flush(product, [](Index, double value) { return value != 0; });
  }
  return product;
}

DistinctDirections find_distinct_directions(const SparseMatrix& vectors) {
  DistinctDirections result{.directions = {.column_count = vectors.column_count},
                            .index_by_vector = Indices(vectors.row_count())};
  SparseMatrix& units = result.directions;
  const auto compute_hash = [&](Index i) {
    std::uint64_t hash = 0;
    units.for_each_in_row(i, [&](Index j, double value) {
      hash = std::rotl(hash * 0x9e3779b97f4a7c15U, 31) + std::bit_cast<std::uint64_t>(value) + j;
    });
    return hash;
  };
  const auto are_equal = [&](Index a, Index b) {
    const auto indices = units.indices.begin();
    return std::equal(indices + units.offsets[a], indices + units.offsets[a + 1],
                      indices + units.offsets[b], indices + units.offsets[b + 1]) &&
           view_values(units, a) == view_values(units, b);
  };
  std::unordered_set<Index, decltype(compute_hash), decltype(are_equal)> distinct(0, compute_hash,
                                                                                  are_equal);
  for (Index i = 0; i < vectors.row_count(); ++i) {
    const double norm = view_values(vectors, i).norm();
    vectors.for_each_in_row(i, [&](Index j, double value) { units.append(j, value / norm); });
    units.finish_row();
    const auto [entry, is_new] = distinct.insert(units.row_count() - 1);
    result.index_by_vector[i] = *entry;
    if (is_new) continue;
    units.offsets.pop_back();
    units.indices.resize(units.entry_count());
    units.values.resize(units.entry_count());
  }
  return result;
}

}  // namespace logitcore
