#include "density/indicator_columns.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace logitcore {
namespace {

// A factor is then accurate to about 1e-14, and a product of `factors_per_logarithm` is finite.
constexpr double max_eta_change = 5;
constexpr Index factors_per_logarithm = 128;

// The sum of log(1 + slope x) over `values`, whose length is a multiple of `lane_count`.
double sum_log_linear(std::span<const double> values, double slope) {
  constexpr Index lane_count = 8;
  double sum = 0;
  for (Index first = 0; first < std::ssize(values); first += factors_per_logarithm) {
    std::array<double, lane_count> products;
    products.fill(1);
    const Index end = std::min(first + factors_per_logarithm, std::ssize(values));
    for (Index i = first; i < end; i += lane_count) {
      for (Index lane = 0; lane < lane_count; ++lane)
        products[lane] *= 1 + slope * values[i + lane];
    }
    double product = 1;
    for (const double factor : products) product *= factor;
    sum += std::log(product);
  }
  return sum;
}

}  // namespace

IndicatorColumns::IndicatorColumns(const GlmLikelihood& likelihood) {
  const auto counts = likelihood.family().logistic_counts();
  if (!counts || !counts->is_binary || likelihood.design(0).is_dense()) return;
  const kernels::Kernels& table = kernels::get_active_table();
  logit_ = std::ranges::find(table.links, table.links + table.link_count, true,
                             &kernels::Link::is_canonical);
  parts_ = likelihood.design(0).split();
  for (const DesignMatrix& part : parts_) {
    const ColumnBlock* block = part.get_single_block();
    for (Index j = 0; j < part.column_count(); ++j) {
      Column& column = columns_.emplace_back();
      if (block == nullptr || block->traits().is_dense) continue;
      const SparseMatrix& entries = block->by_column();
      const auto rows =
          std::span(entries.indices).subspan(entries.offsets[j], entries.count_entries(j));
      if (rows.empty()) continue;
      column.value = entries.values[entries.offsets[j]];
      bool is_indicator = true;
      entries.for_each_in_row(j, [&](Index row, double value) {
        is_indicator &=
            value == column.value && counts->successes[row] + counts->failures[row] == 1;
        column.event_count += counts->successes[row];
      });
      if (is_indicator) column.rows = rows;
    }
  }
}

bool IndicatorColumns::supports(std::span<const Step> steps) const {
  if (steps.size() != 1 || columns_.empty()) return false;
  const Column& column = columns_[steps[0].parameter];
  return !column.rows.empty() && std::abs(steps[0].delta * column.value) <= max_eta_change;
}

double IndicatorColumns::compute_change(Step step, const double* eta,
                                        const ExecutionContext& context) const {
  const Column& column = columns_[step.parameter];
  const double eta_change = step.delta * column.value, slope = std::expm1(eta_change);
  double change = eta_change * column.event_count;
  alignas(cache_line_bytes) std::array<double, block_rows> values;
  for_each_block({.first = 0, .count = std::ssize(column.rows)}, context, [&](RowRange part) {
    const Index padded_count = kernels::pad_count(part.count);
    for (Index i = 0; i < part.count; ++i) values[i] = eta[column.rows[part.first + i]];
    std::fill(values.begin() + part.count, values.begin() + padded_count, 0);
    logit_->probability(values.data(), padded_count, values.data(), nullptr, nullptr);
    std::fill(values.begin() + part.count, values.begin() + padded_count, 0);
    change -= sum_log_linear(std::span(values).first(padded_count), slope);
  });
  return change;
}

void IndicatorColumns::apply(Step step, double* eta) const {
  const Column& column = columns_[step.parameter];
  const double eta_change = step.delta * column.value;
  for (const std::int32_t row : column.rows) eta[row] += eta_change;
}

}  // namespace logitcore
