#pragma once

#include "subsampling/remainder_sampler.hpp"

namespace logitcore {

// Non-negative, unbiased estimates of the likelihood over the surrogate, for one thread.
class WeightEstimator {
 public:
  // A full pass replaces an estimate that would draw more than `max_row_count` rows on average.
  WeightEstimator(const ControlVariates& control_variates, double max_row_count,
                  ExecutionContext& context)
      : source_(control_variates),
        max_row_count_(max_row_count),
        context_(context),
        sampler_(control_variates) {}

  // The logarithm of a new estimate. It is exact where a full pass is necessary, or cheaper.
  double draw_log_weight(const Vector& theta, Random& random) { return draw(theta, false, random); }
  // The same, drawn in proportion to the estimate: the state of a pseudo-marginal chain at theta.
  double draw_current_log_weight(const Vector& theta, Random& random) {
    return draw(theta, true, random);
  }

  // The multiple of the rates that an estimate at this distance draws.
  static double choose_scale(const ControlVariates& source, double distance);

 private:
  double draw(const Vector& theta, bool is_tilted, Random& random);

  const ControlVariates& source_;
  double max_row_count_;
  ExecutionContext& context_;
  RemainderSampler sampler_;
  Vector step_;
  Workspace workspace_;
};

// The log likelihood minus the surrogate's, from a full pass.
double compute_exact_log_weight(const ControlVariates& source, const Vector& theta,
                                Workspace& workspace, ExecutionContext& context);

}  // namespace logitcore
