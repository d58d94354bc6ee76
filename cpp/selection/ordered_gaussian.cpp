#include "selection/ordered_gaussian.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace logitcore {
namespace {

// A smaller ratio of pivot to diagonal entry would have fewer than three correct digits.
constexpr double min_relative_pivot = 1e-13;

}  // namespace

void OrderedGaussian::reserve(Index count) {
  if (count <= lower_.rows()) return;
  const Index capacity = 2 * count + 15;
  lower_.conservativeResize(capacity, capacity);
  for (Vector* values : {&inverse_diagonal_, &whitened_mean_, &noise_, &point_}) {
    values->conservativeResize(capacity);
  }
}

void OrderedGaussian::assign(const OrderedGaussian& other) {
  parameters_ = other.parameters_;
  reserve(size());
  for (Index j = 0; j < size(); ++j) {
    lower_.col(j).segment(j, size() - j) = other.lower_.col(j).segment(j, size() - j);
    inverse_diagonal_[j] = other.inverse_diagonal_[j];
    whitened_mean_[j] = other.whitened_mean_[j];
    noise_[j] = other.noise_[j];
  }
}

void OrderedGaussian::append(Index parameter, Eigen::Ref<Vector> row, double shift) {
  const Index last = size();
  reserve(last + 1);
  const double diagonal = row[last];
  double pivot = diagonal;
  for (Index j = 0; j < last; ++j) {
    const double entry = lower_(last, j) = row[j] * inverse_diagonal_[j];
    for (Index i = j + 1; i < last; ++i) row[i] -= entry * lower_(i, j);
    pivot -= entry * entry;
    shift -= entry * whitened_mean_[j];
  }
  if (!(pivot > min_relative_pivot * diagonal)) pivot = std::numeric_limits<double>::quiet_NaN();
  lower_(last, last) = std::sqrt(pivot);
  inverse_diagonal_[last] = 1 / lower_(last, last);
  whitened_mean_[last] = shift * inverse_diagonal_[last];
  parameters_.push_back(parameter);
}

// Moving a row of L to the bottom leaves one entry above the diagonal in each later column, which a
// reflection of that column and the one before it removes.
void OrderedGaussian::move_to_end(Index parameter) {
  const auto found = std::ranges::find(parameters_, parameter);
  const Index source_index = found - parameters_.begin();
  const Index last = size() - 1;
  if (source_index == last) return;
  std::rotate(found, found + 1, parameters_.end());
  for (Index j = 0; j <= source_index; ++j) {
    const double moved_entry = lower_(source_index, j);
    for (Index i = source_index; i < last; ++i) lower_(i, j) = lower_(i + 1, j);
    lower_(last, j) = moved_entry;
  }

  for (Index j = source_index; j < last; ++j) {
    const double a = lower_(j, j), b = lower_(j + 1, j + 1);
    const double length = lower_(j, j) = std::sqrt(a * a + b * b);
    inverse_diagonal_[j] = 1 / length;
    const double cos = a * inverse_diagonal_[j], sin = b * inverse_diagonal_[j];
    const auto reflect = [&](double x, double y, double& first, double& second) {
      first = cos * x + sin * y;
      second = sin * x - cos * y;
    };
    // Column j + 1 is not yet shifted up.
    for (Index i = j + 1; i < last; ++i) {
      reflect(lower_(i, j), lower_(i + 1, j + 1), lower_(i, j), lower_(i, j + 1));
    }
    reflect(lower_(last, j), 0, lower_(last, j), lower_(last, j + 1));
    reflect(whitened_mean_[j], whitened_mean_[j + 1], whitened_mean_[j], whitened_mean_[j + 1]);
    reflect(noise_[j], noise_[j + 1], noise_[j], noise_[j + 1]);
  }
  inverse_diagonal_[last] = 1 / lower_(last, last);
}

double OrderedGaussian::compute_log_integral(Index first) const {
  double sum = 0;
  for (Index j = first; j < size(); ++j)
    sum += whitened_mean_[j] * whitened_mean_[j] / 2 - std::log(lower_(j, j));
  return sum;
}

double OrderedGaussian::compute_exponent() const {
  return (whitened_mean_.head(size()).squaredNorm() - noise_.head(size()).squaredNorm()) / 2;
}

void OrderedGaussian::read_point(VectorView theta) {
  for (Index j = size() - 1; j >= 0; --j) {
    point_[j] = theta[parameters_[j]];
    noise_[j] = -whitened_mean_[j];
    for (Index i = j; i < size(); ++i) noise_[j] += lower_(i, j) * point_[i];
  }
}

void OrderedGaussian::write_point(Eigen::Ref<Vector> theta) {
  for (Index j = size() - 1; j >= 0; --j) {
    double sum = whitened_mean_[j] + noise_[j];
    for (Index i = size() - 1; i > j; --i) sum -= lower_(i, j) * point_[i];
    theta[parameters_[j]] = point_[j] = sum * inverse_diagonal_[j];
  }
}

}  // namespace logitcore
