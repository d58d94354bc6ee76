#include <cmath>
#include <variant>

#include "mcmc/adaptation.hpp"
#include "mcmc/hmc_sampler.hpp"
#include "mcmc/independence_sampler.hpp"
#include "mcmc/kernel_policy.hpp"
#include "mcmc/scale_moves.hpp"
#include "mcmc/slice_sampler.hpp"
#include "mcmc/subsampling_sampler.hpp"

namespace logitcore {
namespace {

// The log density's excess over the Gaussian's, far out on both sides of each whitened direction.
Eigen::ArrayX2d probe_density_excess(const LogDensity& density, const Gaussian& gaussian,
                                     MatrixView directions, ExecutionContext& context) {
  constexpr double distance = 3.5;
  const Matrix offsets =
      distance * gaussian.covariance_factor() * directions.colwise().normalized();
  Matrix points(offsets.rows(), 2 * offsets.cols() + 1);
  points << Vector::Zero(offsets.rows()), offsets, -offsets;
  const Vector values = evaluate_in_parallel(density, points.colwise() + gaussian.mean(), context);
  return values.tail(2 * offsets.cols()).reshaped(offsets.cols(), 2).array() - values[0] +
         distance * distance / 2;
}

// The acceptance rate does not detect a heavy tail, as proposals rarely reach it.
double compute_tail_excess(const LogDensity& density, const Gaussian& gaussian,
                           ExecutionContext& context) {
  const Eigen::ArrayX2d excess =
      probe_density_excess(density, gaussian, gaussian.covariance_factor().transpose(), context);
  return excess.hasNaN() ? HUGE_VAL : excess.maxCoeff();
}

// Probes each parameter's marginal direction, which finds the bound that a rare column sets on its
// slope, and its conditional one, which finds the bound between two ordered thresholds.
std::vector<Index> find_steep_parameters(const LogDensity& density, const Gaussian& gaussian,
                                         double min_deficit, ExecutionContext& context) {
  const Index size = gaussian.dimension();
  Matrix directions(size, 2 * size);
  directions << gaussian.covariance_factor().transpose(),
      gaussian.covariance_factor().triangularView<Eigen::Upper>().solve(
          Matrix::Identity(size, size));
  const Eigen::ArrayX2d excess = probe_density_excess(density, gaussian, directions, context);
  std::vector<Index> parameters;
  for (Index k = 0; k < excess.rows(); ++k) {
    if ((excess.row(k).isNaN() || excess.row(k) < -min_deficit).any())
      parameters.push_back(k % size);
  }
  return parameters;
}

// Collects statistics during burn-in, and runs the kernel that `choose_kernel` selects from them.
class AutoSampler final : public Sampler {
 public:
  AutoSampler(const McmcInput& input, ExecutionContext& context)
      : input_(input),
        options_(input.options.policy),
        laplace_(input.make_laplace_approximation()),
        stats_{.parameter_count = input.mode.size(),
               .gradient_cost = input.density.traits().gradient_cost,
               .has_heavy_tails = input.density.traits().has_heavy_tails,
               .is_multimodal = input.is_multimodal,
               .tail_excess = compute_tail_excess(input.density, laplace_, context)},
        plan_(choose_kernel(stats_, options_)),
        sampler_(std::make_unique<AnySampler>(make_planned_sampler(laplace_, context))) {}

  Index max_batch_size() const override { return get_active().max_batch_size(); }

  std::unique_ptr<Transition> make_transition(std::span<Chain> chain_batch,
                                              ExecutionContext& context) const override {
    std::vector<std::unique_ptr<Transition>> parts;
    const auto add_slice_sweep = [&] {
      if (plan_.sliced_parameters.empty()) return;
      const Matrix directions = std::get<HmcSampler>(*sampler_).compute_omitted_directions();
      parts.push_back(make_slice_sweep(input_, directions, chain_batch, context));
    };
    const auto add_scale_moves = [&] {
      if (plan_.has_scale_moves)
        parts.push_back(make_scale_moves(input_.density, chain_batch, context));
    };
    if (input_.requires_reversibility) {  // A palindrome of reversible kernels is reversible.
      add_scale_moves();
      add_slice_sweep();
    }
    parts.push_back(get_active().make_transition(chain_batch, context));
    add_slice_sweep();
    add_scale_moves();
    return compose_transitions(std::move(parts), chain_batch, plan_.repeat_count);
  }

  Index start_window(Index remaining) override {
    if (plan_.kernel != Kernel::independence) return get_active().start_window(remaining);
    const std::size_t trial = stats_.independence_acceptance.size();
    if (trial == options_.trials.size()) return 0;
    const double length = options_.trials[trial].burn_in_fraction * static_cast<double>(remaining);
    return std::min(static_cast<Index>(length), max_window_length);
  }

  void adapt(const Window& window, ExecutionContext& context) override {
    auto* hmc = std::get_if<HmcSampler>(sampler_.get());
    if (hmc != nullptr) {
      adapt_and_measure(*hmc, window, context);
    } else if (auto* independence = std::get_if<IndependenceSampler>(sampler_.get())) {
      adapt_and_measure(*independence, window, context);
    } else {
      get_active().adapt(window, context);
    }
    const KernelPlan previous = std::exchange(plan_, choose_kernel(stats_, options_));
    if (plan_.kernel != previous.kernel || plan_.sliced_parameters != previous.sliced_parameters) {
      const Gaussian& gaussian = hmc != nullptr ? hmc->gaussian() : laplace_;
      sampler_ = std::make_unique<AnySampler>(make_planned_sampler(gaussian, context));
    } else if (plan_.kernel != Kernel::independence && get_active().is_adapted()) {
      stats_.lag_one_correlation =
          compute_lag_one_correlation(window.draws, window.chain_count).maxCoeff();
      plan_ = choose_kernel(stats_, options_);
    }
  }

  std::optional<SamplerChoice> get_choice() const override {
    const std::array entries = {&independence_entry, &hmc_entry, &slice_entry};
    return SamplerChoice{.name = entries[sampler_->index()]->name, .reason = plan_.reason};
  }

 private:
  using AnySampler = std::variant<IndependenceSampler, HmcSampler, SliceSampler>;

  Sampler& get_active() const {
    return std::visit([](Sampler& sampler) -> Sampler& { return sampler; }, *sampler_);
  }

  AnySampler make_planned_sampler(const Gaussian& gaussian, ExecutionContext& context) const {
    if (plan_.kernel == Kernel::hmc) return HmcSampler(input_, gaussian, plan_.sliced_parameters);
    if (plan_.kernel == Kernel::slice) return SliceSampler(input_, gaussian);
    return IndependenceSampler(input_, gaussian, context);
  }

  // The proposal is refitted once, after it has passed every trial.
  void adapt_and_measure(IndependenceSampler& sampler, const Window& window,
                         ExecutionContext& context) {
    stats_.independence_acceptance.push_back(window.stats.compute_acceptance_rates()[0]);
    if (stats_.independence_acceptance.size() < options_.trials.size()) return;
    if (choose_kernel(stats_, options_).kernel != Kernel::independence) return;
    sampler.adapt(window, context);
    stats_.max_log_weight = sampler.estimate_max_log_weight(context);
  }

  void adapt_and_measure(HmcSampler& sampler, const Window& window, ExecutionContext& context) {
    const bool was_tuned = sampler.is_tuned();
    sampler.adapt(window, context);
    HmcWindowStats measured{.proposal_count = window.stats.proposal_count,
                            .divergence_count = window.stats.divergence_count,
                            .step_count = sampler.step_count(),
                            .was_tuned = was_tuned,
                            .steep_parameters = {}};
    if (has_hmc_failed(measured, options_)) {
      measured.steep_parameters = find_steep_parameters(input_.density, sampler.gaussian(),
                                                        options_.min_steep_deficit, context);
    }
    stats_.hmc_windows.push_back(std::move(measured));
  }

  const McmcInput& input_;
  const PolicyOptions& options_;
  Gaussian laplace_;
  WarmupStats stats_;
  KernelPlan plan_;
  std::unique_ptr<AnySampler> sampler_;  // The samplers hold references, so cannot be assigned.
};

std::unique_ptr<Sampler> make_auto_sampler(const McmcInput& input, ExecutionContext& context) {
  if (auto sampler = make_subsampling_sampler_if_cheaper(input, context)) return sampler;
  return std::make_unique<AutoSampler>(input, context);
}

}  // namespace

const McmcEntry auto_entry{
    .name = "auto", .description = "chosen from warm-up statistics", .make = make_auto_sampler};

}  // namespace logitcore
