#pragma once

#include <memory>
#include <vector>

#include "subsampling/remainder_sampler.hpp"

namespace logitcore {

// The sum of the log Poisson factors of some drawn rows, at a point that moves one parameter at a
// time.
class DrawnRows {
 public:
  // The rows were drawn at `scale`. The point is the centre plus `step`.
  void reset(const ControlVariates& source, std::span<const Index> rows, double scale,
             const Vector& step);
  double sum_log_factors() const;
  double compute_change(Step step);
  // Applies the step of the last `compute_change`.
  void commit();

 private:
  std::unique_ptr<GatheredRows> gathered_;
  RowExpansions expansions_;
  Index row_count_ = 0;
  Vector bounds_;
  Vector factors_;
  Buffer<double> eta_changes_;

  // The rows that the last step affects, with their new values.
  std::vector<Index> affected_rows_;
  Buffer<double> trial_changes_;
  Buffer<double> trial_eta_;
  Buffer<double> trial_factors_;
};

// Metropolis updates of one parameter that read only a few rows. See docs/subsampling.md.
//
// The chain's state includes a random set of rows. Within `max_distance()`, the density given that
// set is the surrogate times its rows' Poisson factors. Beyond, it is the likelihood itself.
class SubsampledUpdates final : public IncrementalDensity {
 public:
  // The surrogate must not include the mean slope. `make_full` updates the likelihood.
  SubsampledUpdates(const ControlVariates& source, IncrementalDensityFactory make_full,
                    Vector& theta, Random& random, ExecutionContext& context);

  bool try_move(Index parameter, double delta, double threshold) override;
  void refresh() override;

  static double choose_scale(const ControlVariates& source) {
    return std::pow(source.max_distance(), 3);
  }

 private:
  bool is_inside(double squared_distance) const {
    return squared_distance <= source_.max_distance() * source_.max_distance();
  }
  void redraw_rows();
  // Sets the distance of the point, and returns its step from the centre.
  Vector measure_step();
  void reset_caches(const Vector& step);
  bool try_crossing(Step step, double threshold);

  const ControlVariates& source_;
  IncrementalDensityFactory make_full_;
  Vector& theta_;
  Random& random_;
  ExecutionContext& context_;
  RemainderSampler sampler_;
  DrawnRows drawn_rows_;
  SurrogateLikelihood::State surrogate_;      // Valid only inside.
  std::unique_ptr<IncrementalDensity> full_;  // Null inside.
  Vector metric_step_;                        // The metric times the step from the centre.
  double squared_distance_ = 0;
  Index move_count_ = 0;
  Workspace workspace_;
};

}  // namespace logitcore
