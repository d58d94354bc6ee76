// The ROC curve, the area under it, and the variance of that area.
#pragma once

#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "base/execution_context.hpp"
#include "metrics/scored_rows.hpp"

namespace logitcore {

// The probability that an event has a higher score than a non-event, with ties counted as 1/2.
double compute_auc(ExecutionContext& context, const ScoredRows& rows);

// The rates when scores at or above a threshold predict the event. Thresholds decrease from
// infinity through every distinct score.
struct RocCurve {
  std::vector<double> thresholds;
  std::vector<double> false_positive_rates;
  std::vector<double> true_positive_rates;
  double auc = 0;
};

RocCurve compute_roc(ExecutionContext& context, const ScoredRows& rows);

// A row's placement value is the fraction of the other outcome's rows against which it is ranked
// correctly. Over either outcome, the mean placement is the AUC.
struct Placements {
  std::vector<double> by_row;
  double mean = 0;
  OutcomeCounts totals;
};

Placements compute_placements(const ScoredRows& rows);

// Variances by DeLong, DeLong and Clarke-Pearson (1988). Each outcome needs a total weight above 1.

// The AUC and its variance.
std::pair<double, double> compute_delong(const ScoredRows& rows);
// The AUCs of both scores, and the variance of their difference.
std::tuple<double, double, double> compute_delong_paired(ExecutionContext& context,
                                                         const ScoredRows& rows,
                                                         std::span<const double> second_scores);

}  // namespace logitcore
