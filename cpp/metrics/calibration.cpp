#include "metrics/calibration.hpp"

#include <algorithm>
#include <cmath>

#include "metrics/distinct_scores.hpp"

namespace logitcore {

Calibration compute_calibration(ExecutionContext& context, const ScoredRows& rows,
                                Index group_count) {
  const double total = count_outcomes(rows).total();
  const auto last_group = static_cast<double>(group_count);
  Calibration result;
  double rank = 0;
  double current_group = 0;
  for_each_distinct_score(context, rows, [&](double risk, const OutcomeCounts& counts) {
    // Quantile g of G lies at rank (total - 1) g / G, and this score starts at `rank`.
    const double group_index =
        std::clamp(std::ceil(rank * last_group / (total - 1)), 1.0, last_group);
    if (result.groups.empty() || group_index > current_group)
      result.groups.emplace_back().min_risk = risk;
    current_group = group_index;
    rank += counts.total();

    RiskGroup& group = result.groups.back();
    group.max_risk = risk;
    group.observed += counts;
    group.expected += {.events = counts.total() * risk, .non_events = counts.total() * (1 - risk)};

    result.brier += counts.events * (1 - risk) * (1 - risk) + counts.non_events * risk * risk;
    if (counts.events > 0) result.log_loss -= counts.events * std::log(risk);
    if (counts.non_events > 0) result.log_loss -= counts.non_events * std::log1p(-risk);
  });
  result.brier /= total;
  result.log_loss /= total;
  return result;
}

}  // namespace logitcore
