#include "density/posterior.hpp"
#include "mcmc/adaptation.hpp"
#include "mcmc/subsampling_plan.hpp"
#include "priors/linear_prior.hpp"
#include "subsampling/subsampled_updates.hpp"

namespace logitcore {
namespace {

class ComponentwiseTransition final : public Transition {
 public:
  ComponentwiseTransition(std::unique_ptr<IncrementalDensity> density, const Vector& widths,
                          Chain& chain)
      : density_(std::move(density)), widths_(widths), chain_(chain) {}

  void step() override {
    ++chain_.stats.proposal_count;
    for (Index j = 0; j < widths_.size(); ++j) {
      const double step = widths_[j] * (2 * chain_.random.draw_uniform() - 1);
      if (density_->try_move(j, step, -chain_.random.draw_exponential()))
        ++chain_.stats.accepted_counts[j];
    }
  }

  void refresh_cache(Index /*chain_index*/) override { density_->refresh(); }

 private:
  std::unique_ptr<IncrementalDensity> density_;
  const Vector& widths_;
  Chain& chain_;
};

// Each parameter in turn moves by U(-width, width).
class ComponentwiseMetropolis final : public Sampler {
 public:
  ComponentwiseMetropolis(const McmcInput& input, ExecutionContext& context)
      : Sampler(input.options.width ? 0 : input.options.componentwise.window_count),
        options_(input.options.componentwise),
        factors_(input.density.glm_factors()),
        control_variates_(plan_subsampled_updates(input, context)),
        make_incremental_((control_variates_ ? *factors_.likelihood : input.density)
                              .make_incremental_factory(input.options.precision)),
        widths_(options_.relative_width * input.precision.diagonal().cwiseSqrt().cwiseInverse()) {
    if (input.options.width) widths_.setConstant(*input.options.width);
  }

  std::unique_ptr<Transition> make_transition(std::span<Chain> chain_batch,
                                              ExecutionContext& context) const override {
    Chain& chain = chain_batch.front();
    return std::make_unique<ComponentwiseTransition>(make_density(chain, context), widths_, chain);
  }

  void adapt(const Window& window, ExecutionContext& /*context*/) override {
    widths_.array() *= compute_step_factors(window.stats, options_.target_acceptance);
  }

 private:
  std::unique_ptr<IncrementalDensity> make_density(Chain& chain, ExecutionContext& context) const {
    if (!control_variates_) return make_incremental_(chain.position, context);
    auto updates = std::make_unique<SubsampledUpdates>(*control_variates_, make_incremental_,
                                                       chain.position, chain.random, context);
    return add_prior(std::move(updates), *factors_.prior, chain.position, context);
  }

  const ComponentwiseOptions& options_;
  GlmFactors factors_;
  std::unique_ptr<ControlVariates> control_variates_;  // Null if every update reads its column.
  IncrementalDensityFactory make_incremental_;
  Vector widths_;
};

}  // namespace

const McmcEntry componentwise_entry{.name = "walk",
                                    .description = "component-wise random-walk Metropolis",
                                    .make = make_sampler<ComponentwiseMetropolis>};

}  // namespace logitcore
