#include "design/standardize.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "design/outliers.hpp"

namespace logitcore {
namespace {

// Sums and extremes are kept in this many lanes, which shortens the dependency chains.
constexpr Index accumulator_count = 8;
using Lanes = Eigen::Array<double, accumulator_count, 1>;

// Calls visit(values, weights) on the rows, padded with zero-weight copies of the first row.
void for_each_group(VectorView column, const double* weights, const auto& visit) {
  const Index remainder_count = column.size() % accumulator_count;
  const Index grouped_count = column.size() - remainder_count;
  if (weights == nullptr) {
    for (Index i = 0; i < grouped_count; i += accumulator_count)
      visit(Lanes::Map(column.data() + i), 1.0);
  } else {
    for (Index i = 0; i < grouped_count; i += accumulator_count)
      visit(Lanes::Map(column.data() + i), Lanes::Map(weights + i));
  }
  Lanes last = Lanes::Constant(column[0]);
  Lanes last_weights = Lanes::Zero();
  for (Index i = 0; i < remainder_count; ++i) {
    last[i] = column[grouped_count + i];
    last_weights[i] = weights != nullptr ? weights[grouped_count + i] : 1;
  }
  visit(last, last_weights);
}

struct Extent {
  Interval range;
  double approximate_mean;
};

Extent compute_extent(VectorView column, const double* weights, double total_weight) {
  Lanes low = Lanes::Constant(column[0]);
  Lanes high = low;
  Lanes mean = Lanes::Zero();
  const double inverse_total = 1 / total_weight;
  for_each_group(column, weights, [&](const auto& x, const auto& weight) {
    low = low.min(x);
    high = high.max(x);
    mean += x * (weight * inverse_total);
  });
  return {.range = {.low = low.minCoeff(), .high = high.maxCoeff()},
          .approximate_mean = mean.sum()};
}

struct ShiftAndScale {
  double shift;
  double scale;
};

// Works in units of the range, where squares neither overflow nor underflow.
ShiftAndScale compute_mean_and_sd(VectorView column, const double* weights, double total_weight,
                                  Extent extent) {
  const double range = extent.range.width();
  const double centre = std::clamp(extent.approximate_mean, extent.range.low, extent.range.high);
  const double inverse_range = 1 / range;
  Lanes sums = Lanes::Zero();
  Lanes squares = sums;
  for_each_group(column, weights, [&](const auto& x, const auto& weight) {
    const Lanes deviation = (x - centre) * inverse_range;
    sums += deviation * weight;
    squares += deviation.square() * weight;
  });
  const double correction = sums.sum() / total_weight;
  const double sum_of_squares = squares.sum() - total_weight * correction * correction;
  const double variance = compute_sample_variance(sum_of_squares, total_weight);
  return {.shift = centre + range * correction, .scale = range * std::sqrt(variance)};
}

bool has_only_endpoints(VectorView column, Interval endpoints) {
  // No branch on which of the two a row holds: it would be mispredicted half the time.
  constexpr Index chunk_size = 256;
  for (Index first = 0; first < column.size(); first += chunk_size) {
    Lanes inside = Lanes::Zero();
    for_each_group(column.segment(first, std::min(chunk_size, column.size() - first)), nullptr,
                   [&](const auto& x, const auto&) {
                     inside = inside.max((x - endpoints.low).min(endpoints.high - x));
                   });
    if (inside.maxCoeff() > 0) return false;
  }
  return true;
}

ShiftAndScale measure_column(VectorView column, const double* weights, double total_weight,
                             Extent extent, bool is_two_valued) {
  if (!is_two_valued) return compute_mean_and_sd(column, weights, total_weight, extent);
  const auto [low, high] = extent.range;
  if (low < high) return {.shift = low, .scale = high - low};
  return {.shift = low, .scale = low == 0 ? 1 : std::abs(low)};
}

ShiftAndScale measure_inliers(VectorView column, const double* weights, Interval inliers) {
  std::vector<Index> row_indices;
  for (Index row = 0; row < column.size(); ++row) {
    if (inliers.contains(column[row])) row_indices.push_back(row);
  }
  const Vector values = column(row_indices);
  Vector kept_weights = Vector::Ones(values.size());
  if (weights != nullptr) kept_weights = Vector::Map(weights, column.size())(row_indices);
  const double total_weight = kept_weights.sum();
  return measure_column(values, kept_weights.data(), total_weight,
                        compute_extent(values, kept_weights.data(), total_weight),
                        has_only_endpoints(values, inliers));
}

}  // namespace

ColumnScale standardize(Eigen::Ref<Vector> column, const double* weights, bool centre,
                        double gap_factor) {
  const double total_weight = weights != nullptr ? Vector::Map(weights, column.size()).sum()
                                                 : static_cast<double>(column.size());
  Extent extent = compute_extent(column, weights, total_weight);
  // A column that is constant up to rounding error, such as a sum of proportions, is made exactly
  // constant so that scaling does not magnify the error.
  if (extent.range.is_degenerate()) column.setConstant(extent.range.high = extent.range.low);
  const Interval range = extent.range;
  const bool is_two_valued = has_only_endpoints(column, range);
  const Interval inliers = is_two_valued || gap_factor == 0
                               ? range
                               : find_inliers(column, weights, total_weight, range, gap_factor);
  auto [shift, scale] = inliers == range
                            ? measure_column(column, weights, total_weight, extent, is_two_valued)
                            : measure_inliers(column, weights, inliers);
  if (!centre) shift = 0;

  const auto transform = [&](double value) { return (value - shift) / scale; };
  if (!is_two_valued && inliers == range) {
    column = (column.array() - shift) * (1 / scale);
  } else if (shift != 0 || scale != 1) {
    column = column.unaryExpr(transform);  // Division gives exactly 1.
  }
  return {.shift = shift,
          .scale = scale,
          .max_abs = std::max(transform(range.high), -transform(range.low)),
          .inlier_max_abs = std::max(transform(inliers.high), -transform(inliers.low)),
          .is_two_valued = is_two_valued};
}

}  // namespace logitcore
