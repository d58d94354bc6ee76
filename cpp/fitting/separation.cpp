#include "fitting/separation.hpp"

#include <cmath>
#include <utility>

#include "fitting/dependencies.hpp"
#include "fitting/set_intercepts.hpp"

namespace logitcore {
namespace {

SparseMatrix normalize_vectors(const SparseMatrix& vectors) {
  SparseMatrix result{.column_count = vectors.column_count};
  for (Index k = 0; k < vectors.row_count(); ++k)
    append_scaled(result, vectors, k, 1 / view_values(vectors, k).lpNorm<Eigen::Infinity>());
  return result;
}

// A change of basis in which the other vectors of `span` vanish on a constraint of each unit
// vector. A separated reference level then no longer couples all other separated levels. The result
// is empty if nothing would change.
std::optional<SparseMatrix> find_decoupling(const Mask& is_unit, const SparseMatrix& projections) {
  constexpr double max_multiplier = 10;  // An outlier's row would distort the cone.
  Indices sparsest_rows(std::ssize(is_unit), -1);
  for (Index row = 0; row < projections.row_count(); ++row) {
    Index unit = 0, unit_count = 0;
    projections.for_each_in_row(row, [&](Index k, double) {
      if (!is_unit[k]) return;
      unit = k;
      ++unit_count;
    });
    Index& best = sparsest_rows[unit];
    if (unit_count == 1 &&
        view_values(projections, row).lpNorm<Eigen::Infinity>() <=
            max_multiplier * std::abs(get_entry(projections, row, unit)) &&
        (best < 0 || projections.count_entries(row) < projections.count_entries(best))) {
      best = row;
    }
  }
  SparseMatrix change{.column_count = std::ssize(is_unit)};
  for (Index unit = 0; unit < std::ssize(is_unit); ++unit, change.finish_row()) {
    const Index row = sparsest_rows[unit];
    if (row < 0) {
      change.append(unit, 1);
      continue;
    }
    const double pivot = get_entry(projections, row, unit);
    projections.for_each_in_row(
        row, [&](Index k, double value) { change.append(k, k == unit ? 1 : -value / pivot); });
  }
  if (change.entry_count() == std::ssize(is_unit)) return std::nullopt;
  return change.transpose();
}

// The vectors of the span that each move one parameter. Beside a factor, a dense column such as the
// intercept is left out, as it is in the constraints of all levels.
Mask find_unit_vectors(const Separation& separation, const GlmModel& model) {
  const DesignMatrix& design = model.columns().matrix;
  const Indices columns = model.list_columns();
  Mask is_unit(separation.pivots.size());
  for (Index k = 0; k < std::ssize(is_unit); ++k) {
    is_unit[k] = separation.span.count_entries(k) == 1 &&
                 (design.is_dense() || !design.is_dense_column(columns[separation.pivots[k]]));
  }
  return is_unit;
}

// Clears the candidates for which is_kept(their rank among the candidates) is false.
void filter_candidates(Mask& candidates, const auto& is_kept) {
  Index rank = 0;
  for (std::uint8_t& is_candidate : candidates) {
    if (is_candidate) is_candidate = is_kept(rank++);
  }
}

}  // namespace

Vector Separation::compute_coordinates(VectorView point) const {
  Vector coordinates = Vector::Zero(span.row_count());
  for (int pass = 0; pass < 2; ++pass) {  // The pivots of unit vectors are in other vectors too.
    const Vector residual = point - combine_vectors(span, coordinates);
    for (Index k = 0; k < coordinates.size(); ++k)
      coordinates[k] += residual[pivots[k]] / get_entry(span, k, pivots[k]);
  }
  return coordinates;
}

SeparationSearch::SeparationSearch(const GlmModel& model,
                                   std::shared_ptr<const OutcomeConstraints> constraints,
                                   const ConeSolver& solver, ExecutionContext& context)
    : conditional_(model.conditional()),
      with_set_intercepts_(conditional_ != nullptr
                               ? std::make_unique<GlmModel>(add_set_intercepts(model))
                               : nullptr),
      model_(with_set_intercepts_ ? *with_set_intercepts_ : model),
      constraints_(std::move(constraints)),
      solver_(solver),
      context_(context),
      precision_(model_.get_precision()),
      tolerances_(precision_.compute_tolerances()),
      row_scales_(model.columns().compute_row_scales()) {}

Vector SeparationSearch::expand_point(const Vector& point) const {
  if (conditional_ == nullptr) return point;
  Vector expanded(model_.parameter_count());
  expanded.head(conditional_->set_count()) = conditional_->fit_intercepts(point, context_);
  expanded.tail(point.size()) = point;
  return expanded;
}

// With a row per padded row, and without the offset.
Matrix SeparationSearch::compute_predictors(const Vector& point) const {
  const GlmLikelihood& likelihood = model_.likelihood();
  Matrix eta(likelihood.row_count(), model_.family().predictor_count());
  for (Index k = 0; k < eta.cols(); ++k) {
    const DesignMatrix& design = likelihood.design(k);
    design.multiply(point.segment(likelihood.first_parameter(k), design.column_count()), nullptr,
                    eta.col(k).data(), context_);
  }
  return eta;
}

void SeparationSearch::add_extreme_constraints(const Vector& point, Mask& candidates) const {
  Matrix eta = compute_predictors(expand_point(point));
  if (const double* offset = model_.likelihood().offset())
    eta.col(0) += Vector::Map(offset, eta.rows());
  candidates.resize(constraints_->is_active.size());
  for (Index row = 0, index = 0; row < eta.rows(); ++row) {
    for (Index slot = 0; slot < constraints_->slot_count; ++slot, ++index) {
      const ConstraintType& type = constraints_->get_type(row, slot);
      double value = 0;
      for (const auto& [k, coefficient] : type.contrast) value += coefficient * eta(row, k);
      if (constraints_->is_active[index] && value > type.threshold) candidates[index] = 1;
    }
  }
}

// Returns the candidates' products with the span, after decoupling it. It drops those that vanish.
SparseMatrix SeparationSearch::project(Separation& separation) const {
  const ConstraintMatrix matrix(model_.likelihood(), constraints_, separation.is_separated,
                                row_scales_);
  const auto project_on = [&](const SparseMatrix& span) {
    separation.span = normalize_vectors(span);
    const Vector tolerances = compute_weighted_norms(separation.span, tolerances_);
    separation.tolerance = tolerances.maxCoeff();
    return matrix.project(separation.span, tolerances, context_);
  };
  SparseMatrix projections = project_on(separation.span);
  if (const auto change = find_decoupling(find_unit_vectors(separation, model_), projections))
    projections = project_on(multiply(*change, separation.span));
  filter_candidates(separation.is_separated,
                    [&](Index rank) { return projections.count_entries(rank) > 0; });
  std::vector<Index>& offsets = projections.offsets;
  offsets.erase(std::ranges::unique(offsets).begin(), offsets.end());
  return projections;
}

std::optional<Separation> SeparationSearch::find(Mask candidates, Vector guess) const {
  if (guess.size() > 0) guess = expand_point(guess);
  Separation result{};
  result.is_separated = std::move(candidates);
  while (std::ranges::count(result.is_separated, 1) > 0) {
    Mask is_remaining = constraints_->is_active;
    std::ranges::transform(is_remaining, result.is_separated, is_remaining.begin(), std::greater());
    const ConstraintMatrix remaining(model_.likelihood(), constraints_, is_remaining, row_scales_);
    const bool has_intercept = model_.is_binomial() && model_.columns().has_intercept;
    NullSpace space =
        find_dependencies(remaining, precision_, has_intercept, true, context_).null_space;
    if (space.pivots.empty()) break;
    result.pivots = std::move(space.pivots);
    result.span = std::move(space.vectors);

    const SparseMatrix projections = project(result);
    if (projections.row_count() == 0) break;
    const auto is_interior = [&](const Vector& point) {
      const double tolerance = tolerances_.dot(combine_vectors(result.span, point).cwiseAbs());
      return (compute_dot_products(projections, point).array() > tolerance).all();
    };
    DistinctDirections normals = find_distinct_directions(projections);
    ConePoint interior = find_interior(normals.directions,
                                       guess.size() > 0 ? result.compute_coordinates(guess) : guess,
                                       is_interior, solver_);
    if (std::ranges::count(interior.is_strict, 0) == 0) {
      result.cone = std::move(normals.directions);
      result.interior = std::move(interior.point);
      if (conditional_ == nullptr) return result;
      return eliminate_set_intercepts(std::move(result), conditional_->set_count(), context_);
    }
    filter_candidates(result.is_separated, [&](Index rank) {
      return interior.is_strict[normals.index_by_vector[rank]];
    });
  }
  return std::nullopt;
}

FamilyLimit SeparationSearch::compute_limit(const Separation& separation) const {
  if (model_.is_binomial())  // Its limit does not depend on the direction.
    return model_.family().compute_limit(separation.is_separated, Matrix());
  const Vector direction = combine_vectors(separation.span, separation.interior);
  const Vector scales = row_scales_ / tolerances_.dot(direction.cwiseAbs());
  return model_.family().compute_limit(separation.is_separated,
                                       scales.asDiagonal() * compute_predictors(direction));
}

}  // namespace logitcore
