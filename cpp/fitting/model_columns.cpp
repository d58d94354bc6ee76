#include "fitting/model_columns.hpp"

#include <array>
#include <cfloat>
#include <cmath>

#include "base/memory.hpp"

namespace logitcore {
namespace {

// These two also appear in model/standardization.py, which rounds columns by the same rule.
constexpr double rounding_error_factor = 16;
constexpr double text_rounding_error = 1e-13;  // Of a derived column in text with 15 digits.

}  // namespace

ColumnPrecision ColumnPrecision::select(std::span<const Index> indices) const {
  return {.max_abs = max_abs(indices), .rounding_errors = rounding_errors(indices)};
}

Vector ColumnPrecision::compute_tolerances() const {
  return rounding_error_factor * rounding_errors.array() + text_rounding_error;
}

Vector ColumnPrecision::compute_inlier_bounds() const {
  return (rounding_errors.array() > 0)
      .select(max_abs.cwiseMin(rounding_error_factor / DBL_EPSILON * rounding_errors), max_abs);
}

double ColumnPrecision::compute_min_safe_pivot() const {
  constexpr double min_pivot = 1e-7;  // It leaves standard errors about nine digits.
  return std::max(min_pivot, std::pow(rounding_error_factor * rounding_errors.sum(), 2));
}

ModelColumns ModelColumns::select(std::span<const Index> indices) const {
  Indices selected_terms(terms.empty() ? 0 : indices.size());
  for (std::size_t k = 0; k < selected_terms.size(); ++k) selected_terms[k] = terms[indices[k]];
  return {.matrix = matrix.select_columns(indices),
          .row_count = row_count,
          .precision = precision.select(indices),
          .has_intercept = has_intercept && !indices.empty() && indices.front() == 0,
          .terms = std::move(selected_terms)};
}

Matrix ModelColumns::combine(const SparseMatrix& combinations, ExecutionContext& context) const {
  check_memory(2.0 * static_cast<double>(matrix.row_count() * combinations.row_count()),
               "a dense copy of the nearly collinear columns");
  Matrix values(matrix.row_count(), combinations.row_count());
  for (Index k = 0; k < values.cols(); ++k)
    matrix.multiply(expand_vector(combinations, k), nullptr, values.col(k).data(), context);
  return values;
}

ModelColumns ModelColumns::replace(std::span<const Index> indices, const SparseMatrix& combinations,
                                   MatrixView values) const {
  Indices order = list_indices(count());
  for (Index k = 0; k < std::ssize(indices); ++k) order[indices[k]] = count() + k;
  const std::array parts{matrix, DesignMatrix(values.topRows(row_count))};
  ModelColumns result{.matrix = DesignMatrix::concatenate(parts).select_columns(order),
                      .row_count = row_count,
                      .precision = precision,
                      .has_intercept = has_intercept && order.front() == 0};
  result.precision.max_abs(indices) = values.cwiseAbs().colwise().maxCoeff();
  result.precision.rounding_errors(indices) =
      compute_weighted_norms(combinations, precision.rounding_errors);
  return result;
}

Vector ModelColumns::compute_row_scales() const {
  const Vector bounds = precision.compute_inlier_bounds();
  Vector scales = Vector::Zero(matrix.row_count());
  scales.head(row_count).setOnes();
  for (Index j = 0; j < count(); ++j) {
    if (bounds[j] == precision.max_abs[j]) continue;
    matrix.for_each_entry(j, [&](Index row, double value) {
      scales[row] = std::min(scales[row], bounds[j] / std::abs(value));
    });
  }
  return scales;
}

}  // namespace logitcore
