#pragma once

#include <vector>

#include "base/execution_context.hpp"
#include "families/outcome_constraints.hpp"
#include "fitting/sparse_algebra.hpp"

namespace logitcore {

// The non-negative combinations of some sparse unit vectors. A test of membership reads only the
// generators that share a coordinate with its residual.
class Cone {
 public:
  // No generator is enabled at first. They must outlive the cone.
  explicit Cone(const SparseMatrix& generators);

  void enable(Index generator);
  void disable(Index generator) { is_enabled_[generator] = 0; }
  // Whether `sign` times the unit vector `index` of `targets` is within `tolerance`, plus rounding
  // error, of the cone.
  bool contains(const SparseMatrix& targets, Index index, double sign, double tolerance);

 private:
  class LeastSquares;
  // The entries of some generators, by coordinate.
  using Pool = std::vector<std::vector<std::pair<Index, double>>>;

  // Whether generators along the axes suffice.
  bool has_orthant(const SparseMatrix& targets, Index index, double sign) const;
  void add_to_pool(Pool& pool, Index generator) const;
  // The generator whose product with `residual` is largest, or -1 if none exceeds `min_product`.
  Index find_steepest(const Pool& pool, const Indices& support, const Vector& residual,
                      double min_product);

  const SparseMatrix& generators_;
  Mask is_enabled_;
  Mask is_pooled_;
  Mask was_used_;
  Pool all_;
  Pool used_;                // The generators of earlier solutions, which are tried first.
  Indices axis_generators_;  // For each coordinate and sign; -1 if there is none.
  Indices local_indices_;    // Scratch for `LeastSquares`.
  std::vector<double> products_;
};

// A minimal subset of the distinct unit vectors `generators` with the same cone. Their products
// with `interior` are positive.
SparseMatrix find_extreme_rays(const SparseMatrix& generators, VectorView interior,
                               const ExecutionContext& context);

}  // namespace logitcore
