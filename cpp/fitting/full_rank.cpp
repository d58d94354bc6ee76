#include "fitting/full_rank.hpp"

#include <cmath>
#include <utility>

#include "fitting/dependencies.hpp"

namespace logitcore {
namespace {

// The weights of the rows lower the pivots of the information below those of the design.
constexpr double weak_pivot_margin = 100;
constexpr double max_total_rounding_error = 5e-4;

Dependencies analyze_columns(const ModelColumns& columns, Vector row_scales, bool allows_rounding,
                             ExecutionContext& context) {
  return find_dependencies(ConstraintMatrix(columns.matrix, std::move(row_scales)),
                           columns.precision, columns.has_intercept, allows_rounding, context);
}

// Limits the errors, so that a well-conditioned information still passes the test of its pivots.
void clip_rounding_errors(Vector& errors) {
  const auto size = static_cast<double>(errors.size());
  const auto large_count = (errors.array() > max_total_rounding_error / (10 * size)).count();
  errors = errors.cwiseMin(max_total_rounding_error / static_cast<double>(large_count));
}

// The residuals get a mean square of 1, except for outliers. The intercept stays.
Reparameterization replace_weak_columns(const GlmModel& model, const Dependencies& dependencies,
                                        const Vector& row_scales, ExecutionContext& context) {
  const ModelColumns& columns = model.columns();
  Indices indices;
  SparseMatrix combinations{.column_count = columns.count()};
  if (dependencies.min_weak_pivot <
      weak_pivot_margin * columns.precision.compute_min_safe_pivot()) {
    for (Index k = 0; k < std::ssize(dependencies.weak_columns); ++k) {
      if (dependencies.weak_columns[k] == 0 && columns.has_intercept) continue;
      indices.push_back(dependencies.weak_columns[k]);
      append_scaled(combinations, dependencies.weak_combinations, k, 1);
    }
  }
  Matrix values = columns.combine(combinations, context);
  for (Index k = 0; k < values.cols(); ++k) {
    const double scale = std::sqrt(static_cast<double>(columns.row_count)) /
                         values.col(k).cwiseProduct(row_scales).norm();
    values.col(k) *= scale;
    Vector::Map(&combinations.values[combinations.offsets[k]], combinations.count_entries(k)) *=
        scale;
  }
  ModelColumns replaced = columns.replace(indices, combinations, values);
  clip_rounding_errors(replaced.precision.rounding_errors);
  return Reparameterization::replace_columns(model, std::move(replaced), indices, combinations);
}

std::optional<ColumnSpace> reduce_design(const GlmModel& model, ExecutionContext& context) {
  const ModelColumns& columns = model.columns();
  const Vector row_scales = columns.compute_row_scales();
  const Vector unit_scales = row_scales.cwiseSign();
  Dependencies dependencies = analyze_columns(columns, row_scales, true, context);
  const NullSpace aliased = reduce_to_echelon_form(
      dependencies.null_space, list_indices(columns.count()), columns.precision, context);
  const Indices retained = list_complement(aliased.pivots, columns.count());

  // Residuals from the shrunk rows would copy an outlier into other columns.
  Indices& pivots = dependencies.null_space.pivots;
  std::ranges::sort(pivots);
  if (pivots == aliased.pivots && row_scales == unit_scales) {
    dependencies.weak_combinations = dependencies.weak_combinations.select_columns(retained);
    for (Index& j : dependencies.weak_columns)
      j = std::ranges::lower_bound(retained, j) - retained.begin();
  } else {
    dependencies = analyze_columns(columns.select(retained), unit_scales, false, context);
  }
  if (aliased.pivots.empty() && dependencies.min_pivot > columns.precision.compute_min_safe_pivot())
    return std::nullopt;

  const auto selection =
      Reparameterization::select_parameters(model, model.expand_indices(retained));
  return ColumnSpace{.working = selection.compose(
                         replace_weak_columns(selection.model, dependencies, row_scales, context)),
                     .null_vectors = model.expand_combinations(aliased.vectors, false)};
}

// Drops slopes before intercepts, so that the thresholds stay in order.
NullSpace find_unconstrained_parameters(const GlmModel& model, ExecutionContext& context) {
  const auto constraints = std::make_shared<OutcomeConstraints>(model.family().list_constraints());
  const ConstraintMatrix matrix(model.likelihood(), constraints, constraints->is_active,
                                model.columns().compute_row_scales());
  const ColumnPrecision precision = model.get_precision();
  Indices order = list_indices(model.parameter_count());
  std::ranges::stable_sort(order, {},
                           [columns = model.list_columns()](Index k) { return columns[k]; });
  return reduce_to_echelon_form(
      find_dependencies(matrix, precision, false, true, context).null_space, order, precision,
      context);
}

}  // namespace

Indices find_aliased_columns(const ModelColumns& columns, ExecutionContext& context) {
  const Dependencies dependencies =
      analyze_columns(columns, columns.compute_row_scales(), true, context);
  return reduce_to_echelon_form(dependencies.null_space, list_indices(columns.count()),
                                columns.precision, context)
      .pivots;
}

std::optional<ColumnSpace> reduce_to_full_rank(const GlmModel& model, ExecutionContext& context) {
  std::optional<ColumnSpace> space = reduce_design(model, context);
  if (!model.family().can_cross()) return space;

  // A non-parallel cumulative logit depends only on the rows of the two levels at its threshold.
  const GlmModel& working = space ? space->working.model : model;
  const NullSpace unconstrained = find_unconstrained_parameters(working, context);
  if (unconstrained.pivots.empty()) return space;
  auto selection = Reparameterization::select_parameters(
      working, list_complement(unconstrained.pivots, working.parameter_count()));
  if (!space)
    return ColumnSpace{.working = std::move(selection), .null_vectors = unconstrained.vectors};
  const SparseMatrix vectors = multiply(unconstrained.vectors, space->working.basis);
  for (Index k = 0; k < vectors.row_count(); ++k) append_scaled(space->null_vectors, vectors, k, 1);
  space->working = space->working.compose(std::move(selection));
  return space;
}

}  // namespace logitcore
