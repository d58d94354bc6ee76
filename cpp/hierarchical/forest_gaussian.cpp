#include "hierarchical/forest_gaussian.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace logitcore::hierarchical {

ForestPattern::ForestPattern(std::span<const Index> parents) {
  for (Index column = 0; column < std::ssize(parents); ++column) {
    for (Index index = column; index != no_parent; index = parents[index])
      rows_.push_back(static_cast<std::int32_t>(index));
    offsets_.push_back(std::ssize(rows_));
  }
}

ForestPattern ForestPattern::make_dense(Index size) {
  std::vector<Index> parents(size, no_parent);
  std::iota(parents.begin(), parents.end() - std::min<Index>(size, 1), 1);
  return ForestPattern(parents);
}

Vector ForestPattern::gather_entries(MatrixView matrix) const {
  Vector entries(entry_count());
  for (Index j = 0; j < size(); ++j) {
    for (Index k = offsets_[j]; k < offsets_[j + 1]; ++k) entries[k] = matrix(rows_[k], j);
  }
  return entries;
}

void ForestPattern::multiply(const Vector& entries, const double* x, double* out) const {
  for (Index j = size() - 1; j >= 0; --j) {
    out[j] = entries[offsets_[j]] * x[j];
    for (Index k = offsets_[j] + 1; k < offsets_[j + 1]; ++k) {
      out[j] += entries[k] * x[rows_[k]];
      out[rows_[k]] += entries[k] * x[j];
    }
  }
}

// A pivot that rounding made negative is replaced by its magnitude: any factor gives a valid map.
void ForestPattern::factorize(Vector& entries, Index first, Index end) const {
  double* values = entries.data();
  if (is_diagonal()) {
    for (Index j = first; j < end; ++j) values[j] = 1 / std::sqrt(std::abs(values[j]));
    return;
  }
  for (Index j = first; j < end; ++j) {
    const Index diagonal = offsets_[j], column_end = offsets_[j + 1];
    const double reciprocal = 1 / std::sqrt(std::abs(values[diagonal]));
    values[diagonal] = reciprocal;
    for (Index k = diagonal + 1; k < column_end; ++k) values[k] *= reciprocal;
    for (Index k = diagonal + 1; k < column_end; ++k) {
      double* ancestor = values + offsets_[rows_[k]];
      const double multiplier = values[k];
      for (Index i = 0; i < column_end - k; ++i) ancestor[i] -= multiplier * values[k + i];
    }
  }
}

void ForestPattern::solve_lower(const Vector& factor, double* x) const {
  if (is_diagonal()) {
    Vector::Map(x, size()).array() *= factor.array();
    return;
  }
  for (Index j = 0; j < size(); ++j) {
    const double value = x[j] * factor[offsets_[j]];
    x[j] = value;
    for (Index k = offsets_[j] + 1; k < offsets_[j + 1]; ++k) x[rows_[k]] -= factor[k] * value;
  }
}

void ForestPattern::solve_upper(const Vector& factor, double* x) const {
  if (is_diagonal()) return solve_lower(factor, x);
  for (Index j = size() - 1; j >= 0; --j) {
    double value = x[j];
    for (Index k = offsets_[j + 1] - 1; k > offsets_[j]; --k) value -= factor[k] * x[rows_[k]];
    x[j] = value * factor[offsets_[j]];
  }
}

ForestGaussian::ForestGaussian(const ForestPattern& pattern, Index first_variable_column)
    : pattern_(pattern),
      first_variable_column_(first_variable_column),
      entries_(pattern.entry_count()),
      entry_gradient_(Vector::Zero(pattern.entry_count())),
      whitened_mean_(pattern.size()),
      linear_term_gradient_(pattern.size()) {}

double ForestGaussian::compute_log_jacobian() const {
  // A logarithm per product of several entries is faster than one per entry.
  constexpr double max_product = 1e100;
  double sum = 0;
  double product = 1;
  for (Index j = first_variable_column_; j < pattern_.size(); ++j) {
    product *= entries_[pattern_.offset(j)];
    if (product < 1 / max_product || product > max_product)
      sum += std::log(std::exchange(product, 1));
  }
  return sum + std::log(product);
}

void ForestGaussian::set_linear_term(const double* r) {
  std::copy_n(r, pattern_.size(), whitened_mean_.data());
  pattern_.solve_lower(entries_, whitened_mean_.data());
}

void ForestGaussian::transform(const double* v, double* x) const {
  for (Index j = 0; j < pattern_.size(); ++j) x[j] = whitened_mean_[j] + v[j];
  pattern_.solve_upper(entries_, x);
}

void ForestGaussian::whiten(const double* x, double* v) const {
  for (Index j = 0; j < pattern_.size(); ++j) {
    v[j] = x[j] / entries_[pattern_.offset(j)] - whitened_mean_[j];
    for (Index k = pattern_.offset(j) + 1; k < pattern_.offset(j + 1); ++k)
      v[j] += entries_[k] * x[pattern_.row(k)];
  }
}

void ForestGaussian::start_backpropagation(const double* x, const double* x_gradient,
                                           double* v_gradient) {
  std::copy_n(x_gradient, pattern_.size(), v_gradient);
  pattern_.solve_lower(entries_, v_gradient);
  std::copy_n(v_gradient, pattern_.size(), linear_term_gradient_.data());
  pattern_.solve_upper(entries_, linear_term_gradient_.data());
  for (Index j = first_variable_column_; j < pattern_.size(); ++j) {
    const auto differentiate_entry = [&, by_v = v_gradient[j], mean = whitened_mean_[j]](Index i) {
      return -x[i] * by_v - linear_term_gradient_[i] * mean;
    };
    const Index diagonal = pattern_.offset(j);
    entry_gradient_[diagonal] = differentiate_entry(j) - entries_[diagonal];
    for (Index k = diagonal + 1; k < pattern_.offset(j + 1); ++k)
      entry_gradient_[k] = differentiate_entry(pattern_.row(k));
  }
}

void ForestGaussian::backpropagate_solution(const double* y, double* y_gradient) {
  pattern_.solve_upper(entries_, y_gradient);
  for (Index j = first_variable_column_; j < pattern_.size(); ++j) {
    for (Index k = pattern_.offset(j); k < pattern_.offset(j + 1); ++k)
      entry_gradient_[k] -= y_gradient[pattern_.row(k)] * y[j];
  }
}

// The steps of `ForestPattern::factorize` in reverse (Smith, 1995).
const Vector& ForestGaussian::finish_backpropagation() {
  const double* factor = entries_.data();
  double* gradient = entry_gradient_.data();
  for (Index j = pattern_.size() - 1; j >= first_variable_column_; --j) {
    const Index diagonal = pattern_.offset(j), column_end = pattern_.offset(j + 1);
    double by_diagonal = gradient[diagonal];
    for (Index k = diagonal + 1; k < column_end; ++k) {
      const double* ancestor = gradient + pattern_.offset(pattern_.row(k));
      const double multiplier = factor[k];
      double sum = gradient[k] - 2 * ancestor[0] * multiplier;
      for (Index i = 1; i < column_end - k; ++i) {
        sum -= ancestor[i] * factor[k + i];
        gradient[k + i] -= ancestor[i] * multiplier;
      }
      gradient[k] = sum * factor[diagonal];
      by_diagonal -= gradient[k] * multiplier;
    }
    gradient[diagonal] = by_diagonal * factor[diagonal] / 2;
  }
  return entry_gradient_;
}

}  // namespace logitcore::hierarchical
