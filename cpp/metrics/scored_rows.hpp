#pragma once

#include <array>
#include <span>

#include "base/index.hpp"

namespace logitcore {

// Binary outcomes with a finite score each. Both outcomes occur.
struct ScoredRows {
  std::span<const bool> is_event;
  std::span<const double> scores;
  std::span<const double> weights;  // positive frequencies, or empty for unit weights

  Index size() const { return std::ssize(scores); }
  double weight(Index row) const { return weights.empty() ? 1 : weights[row]; }
};

// The total weight of each outcome in a set of rows.
struct OutcomeCounts {
  double events = 0;
  double non_events = 0;

  double total() const { return events + non_events; }

  void add(const ScoredRows& rows, Index row) {
    const double weight = rows.weight(row);
    const double as_event = weight * static_cast<double>(rows.is_event[row]);
    events += as_event;
    non_events += weight - as_event;
  }

  OutcomeCounts& operator+=(const OutcomeCounts& other) {
    events += other.events;
    non_events += other.non_events;
    return *this;
  }
};

inline OutcomeCounts count_outcomes(const ScoredRows& rows) {
  OutcomeCounts counts;
  for (Index row = 0; row < rows.size(); ++row) counts.add(rows, row);
  return counts;
}

// The outcome counts of the scores below `threshold`, and of those at or above it.
inline std::array<OutcomeCounts, 2> compute_confusion(const ScoredRows& rows, double threshold) {
  std::array<OutcomeCounts, 2> counts;
  for (Index row = 0; row < rows.size(); ++row)
    counts[rows.scores[row] >= threshold].add(rows, row);
  return counts;
}

}  // namespace logitcore
