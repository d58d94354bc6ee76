#include "priors/linear_prior.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/products.hpp"

namespace logitcore {
namespace {

// `precision` is a dense or a bordered matrix.
void add_row_precision(const LinearPrior::Row& row, double weight, auto& precision) {
  for (const LinearPrior::Entry& a : row.entries) {
    for (const LinearPrior::Entry& b : row.entries) {
      if (b.parameter >= a.parameter)
        precision(b.parameter, a.parameter) += weight * a.value * b.value;
    }
  }
}

}  // namespace

double LinearPrior::Row::compute_residual(const double* theta) const {
  double sum = -centre;
  for (const Entry& entry : entries) sum += entry.value * theta[entry.parameter];
  return sum;
}

LinearPrior::LinearPrior(Index parameter_count, const std::vector<Entry>& entries,
                         VectorView centre, const Densities& densities, double log_jacobian)
    : entries_by_parameter_(parameter_count),
      log_constant_(log_jacobian),
      diagonal_centres_(Eigen::ArrayXd::Zero(parameter_count)),
      diagonal_values_(diagonal_centres_) {
  for (Index row = 0; row < centre.size(); ++row) {
    const auto& density = densities.at(row);
    rows_.push_back({.entries = {},
                     .centre = centre[row],
                     .density = density,
                     .has_normal_density = density->is_normal()});
    log_constant_ += density->log_normalizer();
  }
  for (const Entry& entry : entries) {
    rows_.at(entry.row).entries.push_back(entry);
    entries_by_parameter_.at(entry.parameter).push_back(entry);
  }
  for (Index index = 0; index < centre.size(); ++index) {
    if (!store_if_diagonal(rows_[index])) general_rows_.push_back(index);
  }
  sum_normal_precisions();
}

void LinearPrior::sum_normal_precisions() {
  const Index size = parameter_count();
  Index product_count = 0;
  for (const Row& row : rows_)
    product_count += row.is_normal() ? std::ssize(row.entries) * std::ssize(row.entries) : 0;
  if (product_count <= 8 * size * size) return;
  Matrix vectors = Matrix::Zero(size, row_count());
  for (const Row& row : rows_) {
    if (!row.is_normal()) continue;
    for (const Entry& entry : row.entries) vectors(entry.parameter, entry.row) += entry.value;
  }
  normal_precision_.setZero(size, size);
  ExecutionContext context(1);
  add_product(1, vectors, vectors, normal_precision_, Entries::lower, context);
}

bool LinearPrior::store_if_diagonal(const Row& row) {
  if (!row.is_normal() || row.entries.size() != 1) return false;
  const Entry& entry = row.entries.front();
  if (entry.value == 0 || diagonal_values_[entry.parameter] != 0) return false;
  diagonal_centres_[entry.parameter] = row.centre;
  diagonal_values_[entry.parameter] = entry.value;
  return true;
}

double LinearPrior::log_density(VectorView theta, ExecutionContext& /*context*/) const {
  const auto diagonal_residuals =
      theta.head(diagonal_values_.size()).array() * diagonal_values_ - diagonal_centres_;
  double sum = log_constant_ - diagonal_residuals.square().sum() / 2;
  for (const Index index : general_rows_) {
    sum += rows_[index].log_kernel(rows_[index].compute_residual(theta.data()));
  }
  return sum;
}

double LinearPrior::differentiate(VectorView theta, Eigen::Ref<Vector> gradient, Matrix* precision,
                                  ExecutionContext& /*context*/) const {
  const Index size = diagonal_values_.size();
  const auto diagonal_residuals = theta.head(size).array() * diagonal_values_ - diagonal_centres_;
  double sum = log_constant_ - diagonal_residuals.square().sum() / 2;
  gradient.head(size).array() -= diagonal_residuals * diagonal_values_;
  for (const Index index : general_rows_) {
    const Row& row = rows_[index];
    const double residual = row.compute_residual(theta.data());
    const double derivative = row.differentiate(residual);
    sum += row.log_kernel(residual);
    for (const Entry& entry : row.entries) gradient[entry.parameter] += derivative * entry.value;
  }
  if (precision != nullptr) add_row_precisions(compute_mean_precisions(theta), *precision);
  return sum;
}

void LinearPrior::add_row_precisions(VectorView precisions, Matrix& precision) const {
  const Index summed_size = normal_precision_.rows();
  precision.topLeftCorner(summed_size, summed_size).triangularView<Eigen::Lower>() +=
      normal_precision_;
  for (Index k = 0; k < row_count(); ++k) {
    const double weight = precisions[k] - (summed_size > 0 && rows_[k].is_normal() ? 1 : 0);
    if (weight != 0) add_row_precision(rows_[k], weight, precision);
  }
}

bool LinearPrior::supports_elimination(std::span<const Index> parameters) const {
  const auto is_alone = [&](const Entry& entry) { return rows_[entry.row].entries.size() == 1; };
  return normal_precision_.size() == 0 && std::ranges::all_of(parameters, [&](Index parameter) {
           return parameter >= parameter_count() ||
                  std::ranges::all_of(get_entries(parameter), is_alone);
         });
}

void LinearPrior::add_precision(VectorView theta, BorderedMatrix& precision,
                                ExecutionContext& /*context*/) const {
  const Vector precisions = compute_mean_precisions(theta);
  for (Index k = 0; k < row_count(); ++k) add_row_precision(rows_[k], precisions[k], precision);
}

bool LinearPrior::has_exact_precision() const {
  return std::ranges::all_of(rows_, &Row::is_normal);
}

double LinearPrior::compute_log_ratio(const Vector& theta, Index parameter, double step,
                                      ExecutionContext& /*context*/) const {
  double change = 0;
  for (const Entry& entry : entries_by_parameter_[parameter]) {
    const Row& row = rows_[entry.row];
    const double residual = row.compute_residual(theta.data());
    change += row.log_kernel(residual + step * entry.value) - row.log_kernel(residual);
  }
  return change;
}

Vector LinearPrior::compute_residuals(VectorView theta) const {
  return Vector::NullaryExpr(
      std::ssize(rows_), [&](Index index) { return rows_[index].compute_residual(theta.data()); });
}

Vector LinearPrior::compute_mean_precisions(VectorView theta) const {
  Vector values = compute_residuals(theta);
  for (Index k = 0; k < values.size(); ++k) values[k] = rows_[k].compute_mean_precision(values[k]);
  return values;
}

Vector LinearPrior::draw_precisions(VectorView theta, Random& random) const {
  Vector values = compute_residuals(theta);
  for (Index k = 0; k < values.size(); ++k) {
    values[k] = rows_[k].density->draw_conditional_precision(values[k], random);
  }
  return values;
}

void LinearPrior::add_gaussian(VectorView precisions, Matrix& precision, Vector& shift) const {
  add_row_precisions(precisions, precision);
  for (Index k = 0; k < precisions.size(); ++k) {
    for (const Entry& entry : rows_[k].entries) {
      shift[entry.parameter] += precisions[k] * rows_[k].centre * entry.value;
    }
  }
}

LinearPrior LinearPrior::minorize(VectorView theta, double smoothing) const {
  std::vector<Entry> entries;
  Vector centre(row_count());
  for (Index k = 0; k < row_count(); ++k) {
    const double z = std::hypot(rows_[k].compute_residual(theta.data()), smoothing);
    const double inverse_sd = std::sqrt(-rows_[k].differentiate(z) / z);
    centre[k] = inverse_sd * rows_[k].centre;
    for (const Entry& entry : rows_[k].entries) {
      entries.push_back(
          {.row = k, .parameter = entry.parameter, .value = inverse_sd * entry.value});
    }
  }
  const Densities densities(rows_.size(), std::make_shared<NormalDensity>());
  return {parameter_count(), entries, centre, densities, 0};
}

}  // namespace logitcore
