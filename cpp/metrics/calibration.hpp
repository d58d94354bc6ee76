#pragma once

#include <vector>

#include "base/execution_context.hpp"
#include "metrics/scored_rows.hpp"

namespace logitcore {

// Rows with similar predicted probabilities.
struct RiskGroup {
  double min_risk = 0;
  double max_risk = 0;
  OutcomeCounts observed;
  OutcomeCounts expected;
};

struct Calibration {
  std::vector<RiskGroup> groups;
  double brier = 0;
  double log_loss = 0;
};

// The scores are probabilities. Groups are the intervals (a, b] between their quantiles, so ties
// are never split; those that ties leave empty are omitted.
Calibration compute_calibration(ExecutionContext& context, const ScoredRows& rows,
                                Index group_count);

}  // namespace logitcore
