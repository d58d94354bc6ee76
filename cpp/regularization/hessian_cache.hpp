#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "regularization/smooth_loss.hpp"

namespace logitcore {

// The loss's Hessian at one point, for a growing set of coordinates. A coordinate's slot is its
// index in the matrix.
class HessianCache {
 public:
  explicit HessianCache(const SmoothLoss& loss);

  Index size() const { return std::ssize(coordinates_); }
  const std::vector<Index>& coordinates() const { return coordinates_; }  // By slot.
  Index get_slot(Index coordinate) const { return slots_[coordinate]; }   // -1 if it has none.
  auto get_column(Index slot) const { return matrix_.col(slot).head(size()); }

  void clear();
  // Adds coordinates that have no slot. The first call after `clear` fixes the point.
  void extend(std::span<const Index> coordinates);
  // The cost of the matrix of `coordinates`, and of its factorisation.
  double estimate_cost(std::span<const Index> coordinates) const;

 private:
  DesignMatrix select_columns(std::span<const Index> coordinates, Index k) const;
  void compute_block(std::span<const Index> rows, Index k, std::span<const Index> columns, Index l);
  void add_constraint_terms(Index first_new_slot);

  const SmoothLoss& loss_;
  RowVectors curvatures_;
  std::vector<Index> coordinates_;
  std::vector<std::int32_t> slots_;
  Matrix matrix_;  // Both triangles, with spare rows and columns.
};

}  // namespace logitcore
