#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "base/parallel.hpp"
#include "base/sort.hpp"
#include "metrics/scored_rows.hpp"

namespace logitcore {

// The scores of each outcome, ascending, with infinity as a sentinel at the end.
struct SortedScores {
  std::vector<double> events;
  std::vector<double> non_events;
};

inline SortedScores sort_by_outcome(ExecutionContext& context, const ScoredRows& rows) {
  const Index event_count = std::ranges::count(rows.is_event, true);
  SortedScores sorted{.events = std::vector<double>(event_count + 1),
                      .non_events = std::vector<double>(rows.size() - event_count + 1)};
  // Writing each score to both lists and advancing in one avoids a branch.
  Index events = 0;
  for (Index row = 0; row < rows.size(); ++row) {
    sorted.events[events] = sorted.non_events[row - events] = rows.scores[row];
    events += static_cast<Index>(rows.is_event[row]);
  }
  parallel_for(context, 2, [&](Index outcome) {
    std::vector<double>& scores = outcome == 0 ? sorted.non_events : sorted.events;
    scores.back() = HUGE_VAL;
    radix_sort(std::span(scores).first(scores.size() - 1));
  });
  return sorted;
}

inline OutcomeCounts count_outcomes(const ScoredRows& rows, std::span<const IndexedValue> subset) {
  OutcomeCounts counts;
  for (const IndexedValue& row : subset) counts.add(rows, row.index);
  return counts;
}

// Calls visit(score, counts) for each distinct score, ascending.
void for_each_distinct_score(ExecutionContext& context, const ScoredRows& rows, auto visit) {
  if (!rows.weights.empty()) {
    for_each_tie(sort_with_indices(rows.scores), [&](std::span<const IndexedValue> tie) {
      visit(tie.front().value, count_outcomes(rows, tie));
    });
    return;
  }

  // Without weights the sort need not carry row indices, which halves its memory traffic.
  const SortedScores sorted = sort_by_outcome(context, rows);
  const double* event = sorted.events.data();
  const double* non_event = sorted.non_events.data();
  while (true) {
    const double score = std::min(*event, *non_event);
    if (!std::isfinite(score)) return;
    const double* first_event = event;
    const double* first_non_event = non_event;
    // The next outcome is unpredictable, so the first step is branchless.
    const auto is_event_next = static_cast<Index>(*event < *non_event);
    event += is_event_next;
    non_event += 1 - is_event_next;
    while (*event == score) ++event;
    while (*non_event == score) ++non_event;
    visit(score, OutcomeCounts{.events = static_cast<double>(event - first_event),
                               .non_events = static_cast<double>(non_event - first_non_event)});
  }
}

}  // namespace logitcore
