#include <cmath>
#include <vector>

#include "mcmc/adaptation.hpp"

namespace logitcore {
namespace {

class RandomWalkTransition final : public Transition {
 public:
  RandomWalkTransition(const LogDensity& density, const Gaussian& step_distribution,
                       std::span<Chain> chain_batch, ExecutionContext& context)
      : density_(density),
        step_distribution_(step_distribution),
        chain_batch_(chain_batch),
        context_(context),
        noise_(step_distribution.dimension(), std::ssize(chain_batch)),
        proposals_(noise_),
        current_(chain_batch.size()),
        proposed_(chain_batch.size()) {
    density_.evaluate(collect_positions(chain_batch), current_, workspace_, context_);
  }

  void refresh_cache(Index c) override {
    density_.evaluate(chain_batch_[c].position, {&current_[c], 1}, workspace_, context_);
  }

  void step() override {
    for (Index c = 0; c < std::ssize(chain_batch_); ++c)
      fill_normal(noise_.col(c), chain_batch_[c].random);
    step_distribution_.unwhiten(noise_, proposals_);
    for (Index c = 0; c < std::ssize(chain_batch_); ++c)
      proposals_.col(c) += chain_batch_[c].position;
    density_.evaluate(proposals_.view(), proposed_, workspace_, context_);
    for (Index c = 0; c < std::ssize(chain_batch_); ++c) {
      if (!chain_batch_[c].accept_or_reject(proposed_[c] - current_[c])) continue;
      chain_batch_[c].position = proposals_.col(c);
      current_[c] = proposed_[c];
    }
  }

 private:
  const LogDensity& density_;
  const Gaussian& step_distribution_;
  std::span<Chain> chain_batch_;
  ExecutionContext& context_;
  Points noise_;
  Points proposals_;
  std::vector<double> current_;
  std::vector<double> proposed_;
  Workspace workspace_;
};

// Moves all parameters at once, with steps shaped by the Laplace covariance.
// The scale and the acceptance rates are those of Gelman, Roberts and Gilks (1996).
class RandomWalkMetropolis final : public Sampler {
 public:
  explicit RandomWalkMetropolis(const McmcInput& input)
      : Sampler(window_count),
        density_(input.density),
        size_(static_cast<double>(input.mode.size())),
        step_distribution_(
            Vector::Zero(input.mode.size()),
            2.38 / std::sqrt(size_) * input.precision_factor.compute_inverse_factor()) {}

  Index max_batch_size() const override { return 6; }

  std::unique_ptr<Transition> make_transition(std::span<Chain> chain_batch,
                                              ExecutionContext& context) const override {
    return std::make_unique<RandomWalkTransition>(density_, step_distribution_, chain_batch,
                                                  context);
  }

  void adapt(const Window& window, ExecutionContext& /*context*/) override {
    const double factor = std::sqrt(compute_step_factors(window.stats, 0.234 + 0.2 / size_)[0]);
    step_distribution_ =
        Gaussian(step_distribution_.mean(), factor * step_distribution_.covariance_factor());
  }

 private:
  static constexpr int window_count = 5;

  const LogDensity& density_;
  double size_;
  Gaussian step_distribution_;
};

}  // namespace

const McmcEntry random_walk_entry{
    .name = "block",
    .description = "random-walk Metropolis on all coefficients at once",
    .make = make_sampler<RandomWalkMetropolis>};

}  // namespace logitcore
