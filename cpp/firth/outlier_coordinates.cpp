#include "firth/outlier_coordinates.hpp"

#include <Eigen/QR>
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <ranges>
#include <utility>

namespace logitcore {
namespace {

constexpr double max_coordinate_multiplier = 1e2;
// Ranks the saturated outliers by magnitude, after all other outliers.
constexpr double min_pivot_weight = 1e-60;

// A design of which some columns are replaced by dense copies.
class EditedDesign {
 public:
  explicit EditedDesign(const DesignMatrix& design) : design_(design) {}

  const std::map<Index, Vector>& copies() const { return copies_; }

  Vector& edit_column(Index j) {
    const auto [entry, is_new] = copies_.try_emplace(j);
    Scratch<double> scratch;
    if (is_new) entry->second = Vector::Map(design_.view_column(j, scratch), design_.row_count());
    return entry->second;
  }

  Vector copy_row(Index row) const {
    Vector values(design_.column_count());
    design_.copy_rows(RowRange{.first = row, .count = 1}, kernels::view_vector(values.data()));
    for (const auto& [j, column] : copies_) values[j] = column[row];
    return values;
  }

  DesignMatrix build_design() const {
    std::vector<Index> indices(design_.column_count());
    std::iota(indices.begin(), indices.end(), 0);
    std::vector<DesignMatrix> parts{design_};
    for (const auto& [j, column] : copies_) {
      indices[j] = design_.column_count() + std::ssize(parts) - 1;
      parts.emplace_back(MatrixView(column));
    }
    return DesignMatrix::concatenate(parts).select_columns(indices);
  }

 private:
  const DesignMatrix& design_;
  std::map<Index, Vector> copies_;
};

struct OutlierPivot {
  Index row;
  Index column;
};

std::optional<OutlierPivot> find_outlier_pivot(const EditedDesign& design,
                                               const std::vector<Index>& rows,
                                               const std::vector<bool>& is_pivot_column,
                                               const Vector& weights) {
  std::optional<OutlierPivot> pivot;
  double max_priority = 0;
  for (const Index row : rows) {
    const double scale = std::sqrt(std::fmax(weights[row], min_pivot_weight));
    for (const auto& [j, column] : design.copies()) {
      const double magnitude = std::abs(column[row]);
      if (is_pivot_column[j] || magnitude <= firth_outlier_threshold) continue;
      if (magnitude * scale > max_priority) pivot = {.row = row, .column = j};
      max_priority = std::max(max_priority, magnitude * scale);
    }
  }
  return pivot;
}

}  // namespace

OutlierCoordinates::OutlierCoordinates(const GlmLikelihood& likelihood, Vector weights)
    : weights_(std::move(weights)), likelihood_(eliminate_outliers(likelihood)) {}

GlmLikelihood OutlierCoordinates::eliminate_outliers(const GlmLikelihood& likelihood) {
  EditedDesign design(likelihood.design(0));
  Vector max_abs = likelihood.column_max_abs();
  Vector row_max_abs = Vector::Zero(likelihood.row_count());
  for (Index j = 0; j < max_abs.size(); ++j) {
    if (max_abs[j] > firth_outlier_threshold)
      row_max_abs = row_max_abs.cwiseMax(design.edit_column(j).cwiseAbs());
  }
  std::vector<Index> rows;
  for (Index row = 0; row < row_max_abs.size(); ++row) {
    if (row_max_abs[row] > firth_outlier_threshold) rows.push_back(row);
  }

  std::vector<bool> is_pivot_column(max_abs.size());
  while (const auto pivot = find_outlier_pivot(design, rows, is_pivot_column, weights_)) {
    const Vector& pivot_values = design.edit_column(pivot->column);
    Vector multipliers = design.copy_row(pivot->row) / pivot_values[pivot->row];
    for (Index j = 0; j < multipliers.size(); ++j) {
      if (j == pivot->column || std::abs(multipliers[j]) > max_coordinate_multiplier)
        multipliers[j] = 0;
      if (multipliers[j] == 0) continue;
      Vector& column = design.edit_column(j);
      column -= multipliers[j] * pivot_values;
      column[pivot->row] = 0;
    }
    is_pivot_column[pivot->column] = true;
    eliminations_.push_back({.pivot_column = pivot->column, .multipliers = std::move(multipliers)});
  }
  for (const auto& [j, column] : design.copies()) max_abs[j] = column.lpNorm<Eigen::Infinity>();
  const std::shared_ptr<const Family> family(Owner(), &likelihood.family());  // Not owning.
  return {family, {design.build_design()}, std::move(max_abs), likelihood.offset()};
}

Matrix OutlierCoordinates::to_parameters(Matrix coordinates) const {
  for (const auto& [column, multipliers] : std::views::reverse(eliminations_))
    coordinates.row(column) -= multipliers.transpose() * coordinates;
  return coordinates;
}

Matrix OutlierCoordinates::from_parameters(Matrix parameters) const {
  for (const auto& [column, multipliers] : eliminations_)
    parameters.row(column) += multipliers.transpose() * parameters;
  return parameters;
}

Matrix OutlierCoordinates::convert_plane(const Matrix& plane, ExecutionContext& context) const {
  Vector information = Vector::Zero(plane.rows());
  for_each_block(likelihood_.all_rows(), context, [&](RowRange rows) {
    likelihood_.design(0).add_gram_diagonal(rows, &weights_[rows.first], information.data());
  });
  const Vector scales = likelihood_.column_max_abs()
                            .cwiseMax(1)
                            .cwiseMin(firth_outlier_threshold)
                            .cwiseMax(information.cwiseSqrt());
  const Eigen::ColPivHouseholderQR<Matrix> qr(from_parameters(plane).transpose() *
                                              scales.asDiagonal());
  const Matrix triangle = qr.matrixR().triangularView<Eigen::Upper>();
  return scales.cwiseInverse().asDiagonal() * (qr.colsPermutation() * triangle.transpose());
}

}  // namespace logitcore
