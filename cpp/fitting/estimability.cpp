#include "fitting/estimability.hpp"

#include <cmath>

#include "fitting/cone.hpp"

namespace logitcore {
namespace {

// A row is zero on the whole subspace if a generic direction leaves this fraction of its error.
constexpr double max_probe_fraction = 1e-4;

// The subspace in terms of the design's columns.
Subspace merge_by_column(const Functionals& functionals, const Subspace& subspace) {
  SparseMatrix weights{.column_count = functionals.design.column_count()};
  for (Index j = 0; j < functionals.weights.size(); ++j, weights.finish_row()) {
    if (subspace.error_bounds[j] != 0)
      weights.append(functionals.columns[j], functionals.weights[j]);
  }
  weights = weights.transpose();
  return {.basis = multiply(weights, subspace.basis),
          .error_bounds = compute_weighted_norms(weights, subspace.error_bounds)};
}

}  // namespace

Projections project_functionals(const Functionals& functionals, const Subspace& subspace,
                                ExecutionContext& context) {
  const Subspace merged = merge_by_column(functionals, subspace);
  Indices used = list_indices(merged.basis.row_count());
  std::erase_if(used, [&](Index j) { return merged.error_bounds[j] == 0; });
  const DesignMatrix design = functionals.design.select_columns(used);
  const SparseMatrix basis = merged.basis.select_rows(used);
  Projections result{
      .rows = {}, .values = {.column_count = basis.column_count}, .error_bounds = {}};
  if (used.empty()) return result;

  Vector probes(design.row_count()), errors(design.row_count());
  design.multiply(compute_dot_products(basis, make_generic_weights(basis.column_count)), nullptr,
                  probes.data(), context);
  design.multiply_magnitudes(Vector(merged.error_bounds(used)), errors.data(), context);
  SparseAccumulator sum(basis.column_count);
  Indices rows;
  for_each_block({.first = 0, .count = functionals.row_count}, context, [&](RowRange block) {
    rows.clear();
    for (Index row = block.first; row < block.first + block.count; ++row) {
      if (std::abs(probes[row]) > max_probe_fraction * errors[row]) rows.push_back(row);
    }
    if (rows.empty()) return;
    const SparseMatrix tile = design.copy_to_sparse(std::span<const Index>(rows));
    for (Index i = 0; i < tile.row_count(); ++i) {
      tile.for_each_in_row(i, [&](Index j, double value) { sum.add(basis, j, value); });
      sum.flush(result.values,
                [&](Index, double value) { return std::abs(value) > errors[rows[i]]; });
      if (result.values.count_entries(std::ssize(result.rows)) == 0) {
        result.values.offsets.pop_back();
        continue;
      }
      result.rows.push_back(rows[i]);
      result.error_bounds.push_back(errors[rows[i]]);
    }
  });
  return result;
}

Vector compute_limit_signs(const Projections& projections, const SparseMatrix& normals,
                           VectorView interior, const ExecutionContext& context) {
  const auto [targets, index_by_row] = find_distinct_directions(projections.values);
  Vector tolerances = Vector::Zero(targets.row_count());
  for (Index i = 0; i < std::ssize(index_by_row); ++i) {
    const double magnitude = view_values(projections.values, i).lpNorm<Eigen::Infinity>();
    double& tolerance = tolerances[index_by_row[i]];
    tolerance = std::max(tolerance, projections.error_bounds[i] / magnitude);
  }
  Cone cone(normals);
  for (Index k = 0; k < normals.row_count(); ++k) cone.enable(k);
  Vector signs = compute_dot_products(targets, interior);
  for (Index k = 0; k < signs.size(); ++k) {
    context.throw_if_cancelled();
    // By Farkas' lemma, the sign is fixed if the target is in the cone of the normals.
    const double sign = signs[k] < 0 ? -1 : 1;
    signs[k] = cone.contains(targets, k, sign, tolerances[k]) ? sign : NAN;
  }
  return signs(std::span(index_by_row));
}

}  // namespace logitcore
