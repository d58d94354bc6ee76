#pragma once

#include <algorithm>
#include <string_view>

#include "linalg/cholesky.hpp"
#include "mcmc/gaussian.hpp"
#include "mcmc/options.hpp"
#include "mcmc/transition.hpp"

namespace logitcore {

constexpr Index min_window_length = 10;
// A window's draws are kept in memory, and more of them would improve the adaptation very little.
constexpr Index max_window_length = 500;

// An adaptation window of the burn-in, pooled over all chains.
struct Window {
  const Matrix& draws;  // A column per draw, one chain after another.
  Index chain_count;
  const SamplerStats& stats;
};

struct SamplerChoice {
  std::string_view name;
  std::string reason;
};

// A Markov kernel and its tuning, which all chains share. The tuning parameters change only in
// `adapt`, between windows of the burn-in, so the kept draws come from one fixed, exact kernel.
class Sampler {
 public:
  explicit Sampler(int window_count = 0) : remaining_windows_(window_count) {}
  virtual ~Sampler() = default;

  // How many chains one transition can move together. A chain's draws do not depend on its batch.
  virtual Index max_batch_size() const { return 1; }
  virtual std::unique_ptr<Transition> make_transition(std::span<Chain> chain_batch,
                                                      ExecutionContext& context) const = 0;

  // Returns the iterations to run before the next `adapt`, out of the `remaining` burn-in, or 0 if
  // adaptation is complete. By default lengths double, so the last window has the most draws.
  virtual Index start_window(Index remaining) {
    if (is_adapted()) return 0;
    const Index length = remaining / ((Index{1} << remaining_windows_--) - 1);
    return std::min(remaining, std::clamp(length, min_window_length, max_window_length));
  }
  virtual void adapt(const Window& /*window*/, ExecutionContext& /*context*/) {}
  // Whether the last window has started.
  virtual bool is_adapted() const { return remaining_windows_ == 0; }

  // A cheap approximation to the density, if the sampler has one, for choosing initial points.
  virtual const LogDensity* get_surrogate() const { return nullptr; }
  // For a sampler that delegates to others, the one in use.
  virtual std::optional<SamplerChoice> get_choice() const { return {}; }

 private:
  int remaining_windows_;
};

// A row of a sampler table. The `Input` outlives the sampler.
template <class Input>
struct SamplerEntry {
  std::string_view name;
  std::string_view description;  // For the report.
  std::unique_ptr<Sampler> (*make)(const Input&, ExecutionContext&);
  // Throws `std::invalid_argument`, with the remedy, if the sampler does not support the model.
  void (*check_applicability)(const Input&) = [](const Input&) {};
};

// The `make` function of a sampler that is constructed from its arguments.
template <class Derived, class Input>
std::unique_ptr<Sampler> make_sampler(const Input& input, ExecutionContext& context) {
  if constexpr (std::is_constructible_v<Derived, const Input&>) {
    return std::make_unique<Derived>(input);
  } else {
    return std::make_unique<Derived>(input, context);
  }
}

// What a sampler within one model is constructed from.
struct McmcInput {
  const LogDensity& density;
  const Vector& mode;
  const Matrix& precision;  // Of the Laplace approximation.
  const Cholesky& precision_factor;
  bool is_multimodal;
  const SamplingOptions& options;
  bool requires_reversibility = false;  // Whether an iteration must satisfy detailed balance.

  Gaussian make_laplace_approximation() const {
    return {mode, precision_factor.compute_inverse_factor()};
  }
};

using McmcEntry = SamplerEntry<McmcInput>;

// Each is defined in its sampler's source file.
extern const McmcEntry auto_entry, componentwise_entry, gibbs_entry, hmc_entry, independence_entry,
    random_walk_entry, slice_entry, subsampling_entry;

}  // namespace logitcore
