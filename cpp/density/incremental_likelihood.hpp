#pragma once

#include <functional>
#include <memory>
#include <span>

#include "density/glm_likelihood.hpp"

namespace logitcore {

struct Step {
  Index parameter;
  double delta;
};

// The likelihood at a point that moves a few parameters at a time, at a cost of one column each.
class IncrementalLikelihood : public IncrementalDensity {
 public:
  // Applies all the steps if together they change the log likelihood by more than `threshold`.
  virtual bool try_steps(std::span<const Step> steps, double threshold) = 0;
  bool try_move(Index parameter, double delta, double threshold) final {
    const Step step{.parameter = parameter, .delta = delta};
    return try_steps({&step, 1}, threshold);
  }
};

// Creates an `IncrementalLikelihood` that reads and updates `theta`.
using IncrementalLikelihoodFactory =
    std::function<std::unique_ptr<IncrementalLikelihood>(Vector& theta, ExecutionContext& context)>;

// For any family: caches the linear predictors.
IncrementalLikelihoodFactory make_cached_factory(const GlmLikelihood& likelihood);

// Makes the same decisions as `make_cached_factory`, several times faster for a binary logit model.
IncrementalLikelihoodFactory make_mixed_precision_factory(const GlmLikelihood& likelihood);

}  // namespace logitcore
