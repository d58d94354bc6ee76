#include "fitting/preconditioning.hpp"

#include <cfloat>
#include <cmath>
#include <utility>

#include "fitting/dependencies.hpp"

namespace logitcore {
namespace {

struct RowWeights {
  Vector scores;   // The largest magnitude over the predictors.
  Vector weights;  // Of the first predictor, in the expected information.
};

RowWeights compute_row_weights(const GlmLikelihood& likelihood, const Vector& point,
                               ExecutionContext& context) {
  RowWeights result{.scores = Vector(likelihood.row_count()),
                    .weights = Vector(likelihood.row_count())};
  const Index predictor_count = likelihood.family().predictor_count();
  const auto visit = [&](RowRange rows, Scratch<double>& scratch) {
    const auto terms = likelihood.differentiate_rows(point, rows, Information::expected, scratch);
    result.scores.segment(rows.first, rows.count) =
        Matrix::Map(terms.scores, rows.count, predictor_count).cwiseAbs().rowwise().maxCoeff();
    result.weights.segment(rows.first, rows.count) = Vector::Map(terms.weights, rows.count);
  };
  map_blocks(likelihood.row_count(), 100, context, visit);
  return result;
}

// Replaces the columns `indices` by `values`, scaled to a largest magnitude of 1 over the rows that
// have a score. The other rows do not limit a step.
Reparameterization replace_scaled(const GlmModel& model, const Indices& indices,
                                  const SparseMatrix& combinations, Matrix values,
                                  const Vector& scores) {
  SparseMatrix scaled{.column_count = combinations.column_count};
  for (Index k = 0; k < values.cols(); ++k) {
    const double max_abs = (scores.array() != 0).select(values.col(k).cwiseAbs(), 0).maxCoeff();
    values.col(k) /= max_abs > 0 ? max_abs : 1;
    append_scaled(scaled, combinations, k, max_abs > 0 ? 1 / max_abs : 1);
  }
  ModelColumns columns = model.columns().replace(indices, scaled, values);
  columns.precision.max_abs(indices).setOnes();
  return Reparameterization::replace_columns(model, std::move(columns), indices, scaled);
}

// Replaces the columns that are nearly collinear under `weights` by their residuals, and rescales
// the other dense columns. The intercept stays.
Reparameterization orthogonalize(const GlmModel& model, const Vector& weights, const Vector& scores,
                                 ExecutionContext& context) {
  const ModelColumns& columns = model.columns();
  const Dependencies dependencies =
      find_dependencies(ConstraintMatrix(columns.matrix, weights.cwiseSqrt()), columns.precision,
                        columns.has_intercept, false, context);
  const Indices& weak = dependencies.weak_columns;
  Indices indices;
  SparseMatrix combinations{.column_count = columns.count()};
  for (Index j = columns.has_intercept ? 1 : 0; j < columns.count(); ++j) {
    if (const auto match = std::ranges::lower_bound(weak, j); match != weak.end() && *match == j) {
      append_scaled(combinations, dependencies.weak_combinations, match - weak.begin(), 1);
    } else if (columns.matrix.is_dense_column(j)) {
      combinations.append(j, 1);
      combinations.finish_row();
    } else {
      continue;
    }
    indices.push_back(j);
  }
  return replace_scaled(model, indices, combinations, columns.combine(combinations, context),
                        scores);
}

// An LQ decomposition in place, pivoting on the row with the largest weighted residual. Returns the
// rotation.
Matrix rotate_to_lower(Matrix& matrix, const Vector& weights, const ExecutionContext& context) {
  const Index size = matrix.cols();
  Matrix rotation = Matrix::Identity(size, size);
  const Vector tolerances = 16 * DBL_EPSILON * matrix.rowwise().norm();
  for (Index k = 0; k < size; ++k) {
    context.throw_if_cancelled();
    auto tail = matrix.rightCols(size - k);
    const Vector norms = tail.rowwise().norm();
    const Eigen::Array<bool, Eigen::Dynamic, 1> is_spanned = norms.array() <= tolerances.array();
    for (auto column : tail.colwise()) column = is_spanned.select(0, column);
    Index pivot = 0;
    if (is_spanned.select(-1, norms.cwiseProduct(weights.cwiseSqrt())).maxCoeff(&pivot) < 0) break;
    Vector normal = tail.row(pivot);
    normal[0] += std::copysign(norms[pivot], normal[0]);
    normal.normalize();
    for (Matrix* target : {&matrix, &rotation}) {
      const Vector products = 2 * target->rightCols(size - k) * normal;
      target->rightCols(size - k).noalias() -= products * normal.transpose();
    }
  }
  return rotation;
}

Reparameterization rotate_dense_columns(const GlmModel& model, const RowWeights& rows,
                                        ExecutionContext& context) {
  const ModelColumns& columns = model.columns();
  Indices dense = list_indices(columns.count());
  std::erase_if(dense, [&](Index j) { return !columns.matrix.is_dense_column(j); });
  const SparseMatrix units = make_unit_vectors(dense, columns.count());
  Matrix values = columns.combine(units, context);
  const Matrix rotation = rotate_to_lower(values, rows.weights, context);
  SparseMatrix combinations{.column_count = std::ssize(dense)};
  for (const auto column : rotation.colwise()) append_nonzeros(combinations, column);
  return replace_scaled(model, dense, multiply(combinations, units), std::move(values),
                        rows.scores);
}

// Each set's rows become differences from its heaviest one, which is therefore exactly zero.
Reparameterization precondition_sets(const GlmModel& model, const Vector& point,
                                     ExecutionContext& context) {
  RowWeights rows{.scores = model.conditional()->compute_scores(point, context), .weights = {}};
  const auto counts = model.family().logistic_counts().value();  // NOLINT(*-optional-access)
  const auto successes = Eigen::ArrayXd::Map(counts.successes, rows.scores.size());
  const auto failures = Eigen::ArrayXd::Map(counts.failures, rows.scores.size());
  rows.weights = ((successes - rows.scores.array()) * (failures + rows.scores.array())).abs() /
                 (successes + failures).max(1.0);
  const ModelColumns& columns = model.columns();
  const Indices indices = list_indices(columns.count());
  const SparseMatrix units = make_unit_vectors(indices, columns.count());
  Matrix values = columns.combine(units, context);
  subtract_reference_rows(values, model.set_offsets(), rows.weights);
  return rotate_dense_columns(model.with_columns(columns.replace(indices, units, values)), rows,
                              context);
}

}  // namespace

Reparameterization precondition(const GlmModel& model, const Vector& point,
                                ExecutionContext& context) {
  if (!model.has_full_layout())
    return Reparameterization::select_parameters(model, list_indices(model.parameter_count()));
  if (model.conditional() != nullptr) return precondition_sets(model, point, context);
  const RowWeights rows = compute_row_weights(model.likelihood(), point, context);
  if (!model.is_binomial()) return orthogonalize(model, rows.scores, rows.scores, context);
  if (model.columns().matrix.is_dense()) return rotate_dense_columns(model, rows, context);
  const Reparameterization outer = orthogonalize(model, rows.weights, rows.scores, context);
  return outer.compose(rotate_dense_columns(outer.model, rows, context));
}

}  // namespace logitcore
