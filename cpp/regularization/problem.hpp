#pragma once

#include <span>
#include <vector>

#include "design/column_views.hpp"
#include "regularization/outcomes.hpp"
#include "regularization/separable_penalty.hpp"

namespace logitcore {

// Indices of coordinates, in ascending order.
using Coordinates = std::vector<Index>;

// The design of a penalised model, and the data about its coordinates that all folds share.
// Coordinate k column_count + j is the coefficient of column j in predictor k. After those comes a
// slack coordinate per constraint, which has no column, and whose bounds are the constraint's.
struct PathProblem {
  DesignMatrix design;
  std::vector<ColumnView> columns;
  Vector column_norms;
  std::vector<Index> term_indices;  // By column; -1 for the intercept.
  Buffer<double> offset;            // Padded, or empty.
  bool has_intercept;               // Whether the first column is all ones.
  Index predictor_count;
  double l1_ratio;
  Vector factors;  // These four have an entry per coordinate.
  Vector lower;
  Vector upper;
  Vector start;
  SparseMatrix constraints;  // Rows of about unit length, whose products with the point must be 0.

  Index column_count() const { return design.column_count(); }
  Index coefficient_count() const { return predictor_count * column_count(); }
  Index coordinate_count() const { return factors.size(); }
  bool has_constraints() const { return constraints.row_count() > 0; }

  // The part of `coordinates` that belongs to predictor k.
  std::span<const Index> select_predictor(std::span<const Index> coordinates, Index k) const {
    return {std::ranges::lower_bound(coordinates, k * column_count()),
            std::ranges::lower_bound(coordinates, (k + 1) * column_count())};
  }
  // Calls visit(k, coordinate, column) on those of `coordinates` that have a column.
  void for_each_column(std::span<const Index> coordinates, const auto& visit) const {
    for (Index k = 0; k < predictor_count; ++k) {
      for (const Index coordinate : select_predictor(coordinates, k))
        visit(k, coordinate, columns[coordinate - k * column_count()]);
    }
  }
};

// The number of stored entries of some columns. Costs are in entries of a dense product.
struct EntryCounts {
  static constexpr double sparse_entry_cost = 5;

  EntryCounts(const PathProblem& problem, std::span<const Index> coordinates) {
    problem.for_each_column(coordinates, [&](Index, Index, const ColumnView& column) {
      (column.is_dense ? dense : sparse) += static_cast<double>(column.count);
      sparse_column_count += column.is_dense ? 0 : 1;
    });
  }
  double estimate_product_cost() const { return dense + sparse_entry_cost * sparse; }

  double dense = 0;
  double sparse = 0;
  double sparse_column_count = 0;
};

// The solver's state. Only coordinates in `working_set` may be nonzero, and only their entries of
// `gradient` are current.
struct Iterate {
  std::vector<CoordinatePenalty> penalties;
  double strength = 0;
  Coordinates working_set;
  Vector point;
  Vector gradient;    // Of the loss.
  Vector tolerances;  // Of each coordinate's slope, relative to the solver's tolerance.

  double compute_slope(Index coordinate) const {
    return penalties[coordinate].compute_slope(point[coordinate], gradient[coordinate], strength);
  }
  double compute_violation(Index coordinate) const {
    return std::abs(compute_slope(coordinate)) / tolerances[coordinate];
  }
  bool is_free(Index coordinate) const { return penalties[coordinate].is_free(point[coordinate]); }
};

}  // namespace logitcore
