// The inliers contain both quartiles, and every value within the gap factor of inliers is an
// inlier. So a central interval is expanded until it is isolated or covers the column.
#include "design/outliers.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace logitcore {
namespace {

constexpr double max_outlier_fraction = 0.25;
// This many distinct outliers are allowed even if the inliers take fewer distinct values.
constexpr Index max_code_count = 3;

double get_weight(const double* weights, Index row) {
  return weights != nullptr ? weights[row] : 1;
}

// Whether more than `weight_limit` lies at or below `middle.low`, and at or above `middle.high`.
bool has_tail_weights_above(VectorView column, const double* weights, Interval middle,
                            double weight_limit) {
  constexpr Index lane_count = 8;
  constexpr Index chunk_rows = 256;
  std::array<double, lane_count> below{};
  std::array<double, lane_count> above{};
  const auto add_row = [&](Index row, Index lane, double weight) {
    below[lane] += column[row] <= middle.low ? weight : 0;
    above[lane] += column[row] >= middle.high ? weight : 0;
  };
  const auto sum_lanes = [](const auto& sums) {
    return Vector::Map(sums.data(), lane_count).sum();
  };
  for (Index first = 0; first < column.size(); first += chunk_rows) {
    const Index end = std::min(first + chunk_rows, column.size());
    Index row = first;
    for (; weights == nullptr && row + lane_count <= end; row += lane_count) {
      for (Index lane = 0; lane < lane_count; ++lane) add_row(row + lane, lane, 1);
    }
    for (; row < end; ++row) add_row(row, row % lane_count, get_weight(weights, row));
    if (std::min(sum_lanes(below), sum_lanes(above)) > weight_limit) return true;
  }
  return false;
}

double compute_median(VectorView column, const double* weights, double total_weight) {
  std::vector<std::pair<double, double>> rows(column.size());
  for (Index row = 0; row < column.size(); ++row)
    rows[row] = {column[row], get_weight(weights, row)};
  std::ranges::sort(rows);
  double cumulative_weight = 0;
  for (const auto& [value, weight] : rows) {
    cumulative_weight += weight;
    if (cumulative_weight >= total_weight / 2) return value;
  }
  return rows.back().first;
}

// An interval between the quartiles. A verified estimate from a sample usually avoids the sort.
Interval find_central_interval(VectorView column, const double* weights, double total_weight) {
  constexpr Index max_sample_size = 64;
  // The zeros of a sparse column are one heavy row.
  if (get_weight(weights, 0) > total_weight / 2) return {.low = column[0], .high = column[0]};
  const Index size = std::min(max_sample_size, column.size());
  std::array<double, max_sample_size> sample{};
  for (Index i = 0; i < size; ++i) sample[i] = column[(2 * i + 1) * column.size() / (2 * size)];
  std::sort(sample.begin(), sample.begin() + size);
  const Index rank = size * 7 / 16;
  const Interval estimate{.low = sample[rank], .high = sample[size - 1 - rank]};
  if (has_tail_weights_above(column, weights, estimate, max_outlier_fraction * total_weight))
    return estimate;
  const double median = compute_median(column, weights, total_weight);
  return {.low = median, .high = median};
}

Interval include_value(Interval interval, double value) {
  return {.low = std::min(interval.low, value), .high = std::max(interval.high, value)};
}

// Adds the values within `gap_factor` widths until there is none. Most columns need a few rows.
Interval expand_interval(VectorView column, Interval interval, Interval extent, double gap_factor) {
  for (Index row = 0, unchanged_count = 0; unchanged_count < column.size(); ++unchanged_count) {
    const double margin = gap_factor * interval.width();
    const Interval fence{.low = interval.low - margin, .high = interval.high + margin};
    if (fence.contains(extent.low) && fence.contains(extent.high)) return extent;
    if (margin == 0) break;
    if (fence.contains(column[row]) && !interval.contains(column[row])) {
      interval = include_value(interval, column[row]);
      unchanged_count = 0;
    }
    if (++row == column.size()) row = 0;
  }
  return interval;
}

// The closest value outside `interval`, which must not cover the column.
double find_nearest_outside(VectorView column, Interval interval) {
  const auto values = column.array();
  const double below = (values < interval.low).select(values, -HUGE_VAL).maxCoeff();
  const double above = (values > interval.high).select(values, HUGE_VAL).minCoeff();
  return interval.low - below < above - interval.high ? below : above;
}

Index count_distinct(std::vector<double>& values) {
  std::ranges::sort(values);
  return std::ranges::unique(values).begin() - values.begin();
}

// The distinct count tells a missing-value code from the amounts in a mostly-zero column.
bool has_few_outliers(VectorView column, const double* weights, Interval interval,
                      double weight_limit) {
  std::vector<double> inside;
  std::vector<double> outside;
  double outside_weight = 0;
  for (Index row = 0; row < column.size(); ++row) {
    const bool is_inside = interval.contains(column[row]);
    (is_inside ? inside : outside).push_back(column[row]);
    outside_weight += is_inside ? 0 : get_weight(weights, row);
    if (outside_weight > weight_limit) return false;
  }
  const Index distinct_count = count_distinct(outside);
  return distinct_count <= max_code_count || distinct_count < count_distinct(inside);
}

// A quick proof for a column without a heavy tail: the inliers contain an interval that is so wide
// that every other value is within the gap factor of it.
bool has_wide_centre(VectorView column, const double* weights, double total_weight, Interval extent,
                     double gap_factor) {
  constexpr Index sample_size = 32;
  if (column.size() < 4 * sample_size) return false;
  const Index stride = column.size() / sample_size;
  double mean = 0;
  for (Index i = 0; i < sample_size; ++i) mean += column[i * stride] / sample_size;
  const double margin = extent.width() / gap_factor / 2;
  const Interval middle{.low = mean - margin, .high = mean + margin};
  return (1 + gap_factor) * middle.width() > extent.width() &&
         has_tail_weights_above(column, weights, middle, max_outlier_fraction * total_weight);
}

}  // namespace

Interval find_inliers(VectorView column, const double* weights, double total_weight,
                      Interval extent, double gap_factor) {
  if (has_wide_centre(column, weights, total_weight, extent, gap_factor)) return extent;
  Interval inliers = find_central_interval(column, weights, total_weight);
  while (true) {
    inliers = expand_interval(column, inliers, extent, gap_factor);
    if (inliers == extent) return extent;
    if (!inliers.is_degenerate() &&
        has_few_outliers(column, weights, inliers, max_outlier_fraction * total_weight)) {
      return inliers;
    }
    const Interval wider = include_value(inliers, find_nearest_outside(column, inliers));
    if (!std::isfinite(wider.width())) return extent;
    inliers = wider;
  }
}

}  // namespace logitcore
