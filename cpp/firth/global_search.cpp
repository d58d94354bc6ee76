#include "firth/global_search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

namespace logitcore {
namespace {

// A row with at least this leverage has weight.
constexpr double min_leverage = 0.3;
constexpr double max_predicted_loss = 15;
// No restarts are made from a mode this far below the best one.
constexpr double max_value_gap = 1.5;
// Allows for rounding error in the value of a failed search.
constexpr double failure_margin = 1e-4;
constexpr double max_thorough_cost = 1e6;  // Rows times the square of their size.

struct RestartLimits {
  double min_row_variance;  // Of the linear predictor of a row that is tried.
  Index max_row_count;      // Per mode, of the rows with weight and of those without.
  Index max_mode_count;     // To restart from, unless a higher mode is found.
  std::span<const double> scale_factors;
};

RestartLimits choose_limits(const GlmLikelihood& likelihood, SearchEffort effort) {
  static constexpr std::array<double, 5> scale_factors{0, 2, 0.5, 4, 8};
  // The only row of a factor's level has a variance of at most 16/3, which is below this.
  constexpr double extreme_variance = 8;
  const auto is_small = [&](double row_size) {
    const auto row_count = static_cast<double>(likelihood.row_count() - kernels::row_multiple);
    return row_count * row_size * row_size <= max_thorough_cost;  // The padding does not count.
  };
  const double stored_row_size =
      likelihood.entry_count() / static_cast<double>(likelihood.row_count());
  if (effort == SearchEffort::by_size && is_small(stored_row_size)) {
    const bool has_few_columns = is_small(static_cast<double>(likelihood.parameter_count()));
    return {.min_row_variance = has_few_columns ? 0.5 : extreme_variance,
            .max_row_count = 12,
            .max_mode_count = 4,
            .scale_factors = scale_factors};
  }
  return {.min_row_variance = extreme_variance,
          .max_row_count = 2,
          .max_mode_count = 1,
          .scale_factors = std::span(scale_factors).first(2)};
}

// A bound that needs no pass over the rows.
double bound_row_variance(const GlmLikelihood& likelihood, const FirthMode& mode) {
  const auto& [shared, sds] = mode.covariance_factor;
  const Vector& max_abs = likelihood.column_max_abs();
  return (max_abs.transpose() * shared.cwiseAbs()).squaredNorm() +
         (sds.size() > 0 ? sds.cwiseProduct(max_abs).cwiseAbs2().maxCoeff() : 0);
}

// The step of least Mahalanobis length that adds 1 to the linear predictor of a row with `values`.
Vector compute_unit_step(const CovarianceFactor& factor, const Vector& values) {
  const Vector loadings = factor.shared.transpose() * values;
  if (factor.independent_sds.size() == 0) return factor.shared * loadings / loadings.squaredNorm();
  const Vector own_loadings = factor.independent_sds.cwiseProduct(values);
  return (factor.shared * loadings + factor.independent_sds.cwiseProduct(own_loadings)) /
         (loadings.squaredNorm() + own_loadings.squaredNorm());
}

// The rows whose weight a restart changes, with the most promising first.
struct Candidates {
  Candidates(const GlmLikelihood& likelihood, const FirthMode& mode, const ModeRows& rows,
             const RestartLimits& limits, ExecutionContext& context)
      : eta(likelihood.row_count()) {
    likelihood.design(0).multiply(mode.point, likelihood.offset(), eta.data(), context);
    for (Index row = 0; row < eta.size(); ++row) {
      const double variance = rows.variances[row], leverage = variance * rows.weights[row];
      if (!(variance >= limits.min_row_variance)) continue;
      // A quadratic approximation of the loss from moving the row's linear predictor to zero.
      const double loss = (eta[row] * eta[row] / variance - std::log1p(variance / 4)) / 2;
      if (leverage >= min_leverage) {
        removed.emplace_back(-leverage, row);
      } else if (loss < max_predicted_loss) {
        restored.emplace_back(loss, row);
      }
    }
    for (auto* list : {&restored, &removed}) {
      std::ranges::sort(*list);
      list->resize(std::min(std::ssize(*list), limits.max_row_count));
    }
  }

  bool is_empty() const { return restored.empty() && removed.empty(); }

  Vector eta;
  std::vector<std::pair<double, Index>> restored, removed;  // Sort keys and rows.
};

class GlobalSearch {
 public:
  GlobalSearch(const FirthProblem& problem, SearchEffort effort, ExecutionContext& context)
      : problem_(problem),
        likelihood_(problem.likelihood),
        limits_(choose_limits(likelihood_, effort)),
        context_(context) {}

  // Of the modes that converged to one value, only the first reliable one is kept.
  void add_mode(FirthMode mode) {
    if (!mode.has_converged) {
      if (!best_failure_ || compute_score(mode) > compute_score(*best_failure_))
        best_failure_ = std::move(mode);
      return;
    }
    const auto same = std::ranges::find_if(modes_, [&](const Entry& entry) {
      return std::abs(entry.mode.value - mode.value) <= problem_.value_tolerance;
    });
    if (same == modes_.end()) {
      modes_.push_back({.mode = std::move(mode)});
    } else if (mode.is_reliable && !same->mode.is_reliable) {
      same->mode = std::move(mode);
    }
  }

  void search_from(const Vector& start) {
    for (Entry& entry : modes_) {
      if (!entry.mode.is_reliable || std::exchange(entry.has_basin, true)) continue;
      basins_.emplace_back(likelihood_, entry.mode, context_);
    }
    if (auto mode = find_new_mode(problem_, start, basins_, context_)) add_mode(*std::move(mode));
  }

  FirthMode run() && {
    for (Index restart_count = 0;; ++restart_count) {
      std::ranges::stable_sort(modes_, std::greater(),
                               [](const Entry& entry) { return entry.mode.value; });
      FirthMode& best =
          best_failure_ && (modes_.empty() || compute_score(*best_failure_) > modes_[0].mode.value)
              ? *best_failure_
              : modes_[0].mode;
      const auto next = std::ranges::find(modes_, false, &Entry::has_restarted);
      if (next == modes_.end() || !(next->mode.value > best.value - max_value_gap) ||
          (restart_count >= limits_.max_mode_count && &next->mode != &best))
        return std::move(best);
      next->has_restarted = true;
      restart_from(FirthMode(next->mode));  // A copy, as new modes move the entries.
    }
  }

 private:
  struct Entry {
    FirthMode mode;
    bool has_basin = false;
    bool has_restarted = false;
  };

  double compute_score(const FirthMode& failure) const {
    if (!std::isfinite(failure.value)) return -HUGE_VAL;
    return failure.value - failure_margin - problem_.value_tolerance;
  }

  void restart_from(const FirthMode& mode) {
    if (bound_row_variance(likelihood_, mode) < limits_.min_row_variance) return;
    const ModeRows rows(likelihood_, mode, context_);
    const Candidates candidates(likelihood_, mode, rows, limits_, context_);
    if (candidates.is_empty()) return;
    const Vector& point = mode.point;
    const auto& plane = problem_.plane;
    const Vector radial = plane ? Vector(*plane * (plane->transpose() * point)) : point;
    for (const double factor : limits_.scale_factors) search_from(point + (factor - 1) * radial);

    Vector values(point.size());
    for (const auto& [loss, row] : candidates.restored) {
      likelihood_.design(0).copy_rows(RowRange{.first = row, .count = 1},
                                      kernels::view_vector(values.data()));
      const Vector step = compute_unit_step(mode.covariance_factor, values);
      search_from(point - candidates.eta[row] * step);
      // Under separation, also scale the coefficients up while moving the boundary to the row.
      search_from(point + radial - (candidates.eta[row] + values.dot(radial)) * step);
    }
    for (const auto& [key, row] : candidates.removed) {
      search_from(approach_mode_without_row(problem_, point, row, context_));
    }
  }

  const FirthProblem& problem_;
  const GlmLikelihood& likelihood_;
  RestartLimits limits_;
  ExecutionContext& context_;
  std::vector<Entry> modes_;
  std::vector<ModeRows> basins_;
  std::optional<FirthMode> best_failure_;
};

}  // namespace

FirthMode find_highest_mode(const FirthProblem& problem, std::vector<FirthMode> known_modes,
                            const std::vector<Vector>& starts, SearchEffort effort,
                            ExecutionContext& context) {
  GlobalSearch search(problem, effort, context);
  for (FirthMode& mode : known_modes) search.add_mode(std::move(mode));
  for (const Vector& start : starts) search.search_from(start);
  return std::move(search).run();
}

bool needs_restarts(const GlmLikelihood& likelihood, const FirthMode& mode,
                    ExecutionContext& context) {
  const RestartLimits limits = choose_limits(likelihood, SearchEffort::by_size);
  if (bound_row_variance(likelihood, mode) < limits.min_row_variance) return false;
  const ModeRows rows(likelihood, mode, context);
  return !Candidates(likelihood, mode, rows, limits, context).is_empty();
}

}  // namespace logitcore
