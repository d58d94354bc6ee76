#include "fitting/interior.hpp"

#include <array>
#include <cmath>
#include <ranges>
#include <utility>

namespace logitcore {
namespace {

// The constraints that a coordinate satisfies by itself, because it has one sign in all of them.
// Removing those can leave further coordinates with one sign.
class Presolve {
 public:
  explicit Presolve(const SparseMatrix& normals) : normals_(normals) {
    const SparseMatrix by_coordinate = normals.transpose();
    std::vector<std::array<Index, 2>> sign_counts(normals.column_count);
    const auto count_signs = [&](Index row, Index change) {
      normals.for_each_in_row(row, [&](Index j, double x) { sign_counts[j][x < 0] += change; });
    };
    for (Index row = 0; row < normals.row_count(); ++row) count_signs(row, 1);

    Mask is_removed(normals.row_count());
    for (std::size_t last_count = -1; std::exchange(last_count, steps_.size()) != steps_.size();) {
      for (Index j = 0; j < normals.column_count; ++j) {
        if ((sign_counts[j][0] > 0) == (sign_counts[j][1] > 0)) continue;
        by_coordinate.for_each_in_row(j, [&](Index row, double value) {
          if (std::exchange(is_removed[row], 1)) return;
          steps_.push_back({.row = row, .coordinate = j, .value = value});
          count_signs(row, -1);
        });
      }
    }
    remaining_ = list_indices(normals.row_count());
    std::erase_if(remaining_, [&](Index row) { return is_removed[row] != 0; });
  }

  const Indices& remaining() const { return remaining_; }

  // Moves a `point` for the remaining constraints until each removed one has a margin of 1.
  Vector complete(Vector point) const {
    for (const auto& [row, coordinate, value] : std::views::reverse(steps_)) {
      double margin = 0;
      normals_.for_each_in_row(row, [&](Index j, double x) { margin += x * point[j]; });
      if (margin < 1) point[coordinate] += (1 - margin) / value;
    }
    return point;
  }

 private:
  struct Step {
    Index row;
    Index coordinate;
    double value;
  };

  const SparseMatrix& normals_;
  std::vector<Step> steps_;
  Indices remaining_;
};

// Least squares for margins of 1, by conjugate gradients. It is exact for independent normals.
Vector fit_unit_margins(const SparseMatrix& normals) {
  constexpr int max_iterations = 100;
  constexpr double max_shortfall = 0.5;
  Vector point = Vector::Zero(normals.column_count), direction = point;
  Vector residual = Vector::Ones(normals.row_count());
  double last_square = HUGE_VAL;
  for (int k = 0; k < max_iterations && (residual.array() > max_shortfall).any(); ++k) {
    const Vector gradient = combine_vectors(normals, residual);
    const double square = gradient.squaredNorm();
    if (square < 1e-20) break;
    direction = gradient + square / std::exchange(last_square, square) * direction;
    const Vector change = compute_dot_products(normals, direction);
    point += square / change.squaredNorm() * direction;
    residual -= square / change.squaredNorm() * change;
  }
  return point;
}

}  // namespace

ConePoint find_interior(const SparseMatrix& normals, const Vector& guess,
                        const std::function<bool(const Vector&)>& is_interior,
                        const ConeSolver& solver) {
  ConePoint result{.point = guess, .is_strict = Mask(normals.row_count(), 1)};
  if (guess.size() > 0 && is_interior(guess)) return result;

  const Presolve presolve(normals);
  const auto accept = [&](const Vector& point) {
    result.point = presolve.complete(point);
    return is_interior(result.point);
  };
  const SparseMatrix remaining = normals.select_rows(presolve.remaining());
  if ((guess.size() > 0 && accept(guess)) || accept(fit_unit_margins(remaining))) return result;
  if (remaining.row_count() > 0) {
    const ConePoint partial = solver(remaining);
    for (Index k = 0; k < remaining.row_count(); ++k)
      result.is_strict[presolve.remaining()[k]] = partial.is_strict[k];
    if (accept(partial.point) || std::ranges::count(partial.is_strict, 0) > 0 ||
        remaining.row_count() == normals.row_count()) {
      return result;
    }
  }
  return solver(normals);  // A long chain of removals has made the margins too uneven.
}

}  // namespace logitcore
