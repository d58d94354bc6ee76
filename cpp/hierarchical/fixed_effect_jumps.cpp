#include "hierarchical/fixed_effect_jumps.hpp"

#include "density/posterior.hpp"
#include "hierarchical/trajectories.hpp"
#include "mcmc/tail_jump_kernel.hpp"

namespace logitcore::hierarchical {
namespace {

// Jumps on `density`, along the directions that the model without random terms suggests.
TransitionFactory find_jumps(const JointModel& model, const Vector& fixed_mode,
                             const SamplingOptions& options, const LogDensity& density,
                             ExecutionContext& context) {
  const Posterior posterior(model.fixed_likelihood(), model.fixed_prior());
  const Matrix precision =
      posterior.differentiate(fixed_mode, DerivativeOrder::second, context).information;
  return find_tail_jumps({.density = posterior,
                          .mode = fixed_mode,
                          .precision = precision,
                          .precision_factor = Cholesky(precision),
                          .is_multimodal = false,
                          .options = options},
                         density, context);
}

// Each chain's random effects in turn become the offset of a model of the fixed effects.
class FixedEffectJumps final : public Transition {
 public:
  FixedEffectJumps(const JointModel& model, const Vector& fixed_mode,
                   const SamplingOptions& options, std::span<Chain> chain_batch,
                   ExecutionContext& context)
      : model_(model),
        chain_batch_(chain_batch),
        context_(context),
        offset_(model.likelihood().row_count()),
        likelihood_(replace_first_predictor(
            model.fixed_likelihood(), {&model.fixed_likelihood().design(0), 1}, offset_.data())),
        posterior_(likelihood_, model.fixed_prior()),
        fixed_chain_{.random = Random(0, 0), .position = fixed_mode, .stats = SamplerStats(1)},
        make_jumps_(find_jumps(model, fixed_mode, options, posterior_, context)),
        jumps_(make_jumps_({&fixed_chain_, 1}, context)),
        x_(model.coefficient_count()) {}

  void step() override {
    const std::span<const Index> indices = model_.fixed_indices();
    const GlmLikelihood& joint = model_.likelihood();
    for (Chain& chain : chain_batch_) {
      read_coefficients(model_, chain.position, x_);
      for (Index j = 0; j < std::ssize(indices); ++j)
        fixed_chain_.position[j] = std::exchange(x_[indices[j]], 0);
      joint.design(0).multiply(x_, joint.offset(), offset_.data(), context_);
      std::swap(chain.random, fixed_chain_.random);
      jumps_->refresh_cache(0);
      jumps_->step();
      std::swap(chain.random, fixed_chain_.random);
      for (Index j = 0; j < std::ssize(indices); ++j) x_[indices[j]] = fixed_chain_.position[j];
      write_coefficients(model_, x_, chain.position);
    }
  }

 private:
  const JointModel& model_;
  std::span<Chain> chain_batch_;
  ExecutionContext& context_;
  Buffer<double> offset_;
  GlmLikelihood likelihood_;
  Posterior posterior_;
  Chain fixed_chain_;
  TransitionFactory make_jumps_;  // It owns what `jumps_` refers to.
  std::unique_ptr<Transition> jumps_;
  Vector x_;
};

}  // namespace

TransitionFactory find_fixed_effect_jumps(const JointModel& model, const Vector& fixed_mode,
                                          const Sampler& sampler, const SamplingOptions& options,
                                          ExecutionContext& context) {
  if (!model.fixed_prior().has_heavy_tails() ||
      !find_jumps(model, fixed_mode, options, model.fixed_likelihood(), context)) {
    return {};
  }
  return [&](std::span<Chain> chain_batch, ExecutionContext& team) -> std::unique_ptr<Transition> {
    if (!sampler.is_adapted()) return make_chainwise_transition(chain_batch, [](Chain&) {});
    return std::make_unique<FixedEffectJumps>(model, fixed_mode, options, chain_batch, team);
  };
}

}  // namespace logitcore::hierarchical
