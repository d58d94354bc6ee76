#include "metrics/roc.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "base/parallel.hpp"
#include "metrics/distinct_scores.hpp"

namespace logitcore {
namespace {

// Accumulates the AUC from the counts at each distinct score, ascending.
class AucAccumulator {
 public:
  void add(const OutcomeCounts& counts) {
    concordant_pairs_ += counts.events * (totals_.non_events + counts.non_events / 2);
    totals_ += counts;
  }

  const OutcomeCounts& totals() const { return totals_; }
  // Fractional weights could round a perfect ranking to just above 1.
  double value() const {
    return std::min(concordant_pairs_ / (totals_.events * totals_.non_events), 1.0);
  }

 private:
  double concordant_pairs_ = 0;
  OutcomeCounts totals_;
};

// Converts counts by ascending score into the fraction at or above each score, by descending score.
void convert_to_rates(std::vector<double>& counts) {
  std::ranges::reverse(counts);
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  const double total = counts.back();
  for (double& count : counts) count /= total;
}

// The sum, over the two outcomes, of the squared standard error of their mean placement.
double compute_auc_variance(const Placements& placements, const ScoredRows& rows) {
  const auto [events, non_events] = placements.totals;
  const std::array scale{1 / (non_events * (non_events - 1)), 1 / (events * (events - 1))};
  double variance = 0;
  for (Index row = 0; row < rows.size(); ++row) {
    const double deviation = placements.by_row[row] - placements.mean;
    variance += rows.weight(row) * deviation * deviation * scale[rows.is_event[row]];
  }
  return variance;
}

}  // namespace

double compute_auc(ExecutionContext& context, const ScoredRows& rows) {
  AucAccumulator sum;
  for_each_distinct_score(context, rows,
                          [&](double, const OutcomeCounts& counts) { sum.add(counts); });
  return sum.value();
}

RocCurve compute_roc(ExecutionContext& context, const ScoredRows& rows) {
  RocCurve curve;
  for (auto* column :
       {&curve.thresholds, &curve.false_positive_rates, &curve.true_positive_rates}) {
    column->reserve(rows.size() + 1);
  }
  AucAccumulator auc;
  const auto append_point = [&](double score, const OutcomeCounts& counts) {
    curve.thresholds.push_back(score);
    curve.false_positive_rates.push_back(counts.non_events);
    curve.true_positive_rates.push_back(counts.events);
    auc.add(counts);
  };
  for_each_distinct_score(context, rows, append_point);
  append_point(std::numeric_limits<double>::infinity(), {});

  std::ranges::reverse(curve.thresholds);
  convert_to_rates(curve.false_positive_rates);
  convert_to_rates(curve.true_positive_rates);
  curve.auc = auc.value();
  return curve;
}

Placements compute_placements(const ScoredRows& rows) {
  const OutcomeCounts totals = count_outcomes(rows);
  std::vector<double> by_row(rows.size());
  AucAccumulator auc;
  for_each_tie(sort_with_indices(rows.scores), [&](std::span<const IndexedValue> tie) {
    const OutcomeCounts counts = count_outcomes(rows, tie);
    const OutcomeCounts& below = auc.totals();
    const std::array by_outcome{1 - (below.events + counts.events / 2) / totals.events,
                                (below.non_events + counts.non_events / 2) / totals.non_events};
    for (const IndexedValue& row : tie) by_row[row.index] = by_outcome[rows.is_event[row.index]];
    auc.add(counts);
  });
  return {.by_row = std::move(by_row), .mean = auc.value(), .totals = totals};
}

std::pair<double, double> compute_delong(const ScoredRows& rows) {
  const Placements placements = compute_placements(rows);
  return {placements.mean, compute_auc_variance(placements, rows)};
}

std::tuple<double, double, double> compute_delong_paired(ExecutionContext& context,
                                                         const ScoredRows& rows,
                                                         std::span<const double> second_scores) {
  std::array scored{rows, rows};
  scored[1].scores = second_scores;
  std::array<Placements, 2> placements;
  parallel_for(context, 2, [&](Index i) { placements[i] = compute_placements(scored[i]); });

  auto& [difference, second] = placements;
  const double first_auc = difference.mean;
  for (Index row = 0; row < rows.size(); ++row) difference.by_row[row] -= second.by_row[row];
  difference.mean -= second.mean;
  return {first_auc, second.mean, compute_auc_variance(difference, rows)};
}

}  // namespace logitcore
