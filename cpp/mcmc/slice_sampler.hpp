#pragma once

#include "mcmc/sampler.hpp"

namespace logitcore {

// One slice update along each column of `directions`, whose length is about a standard deviation.
// It is counted in `SamplerStats` only if the directions span all parameters.
std::unique_ptr<Transition> make_slice_sweep(const McmcInput& input, const Matrix& directions,
                                             std::span<Chain> chain_batch,
                                             ExecutionContext& context);

// Neal's (2003) slice sampler, along each whitened coordinate of a Gaussian that it refits during
// burn-in. It needs no gradient and no step size, so it handles the near-discontinuities that
// separation causes under a wide prior.
class SliceSampler final : public Sampler {
 public:
  SliceSampler(const McmcInput& input, Gaussian gaussian)
      : Sampler(input.options.slice.window_count), input_(input), gaussian_(std::move(gaussian)) {}
  explicit SliceSampler(const McmcInput& input)
      : SliceSampler(input, input.make_laplace_approximation()) {}

  std::unique_ptr<Transition> make_transition(std::span<Chain> chain_batch,
                                              ExecutionContext& context) const override {
    return make_slice_sweep(input_, gaussian_.covariance_factor(), chain_batch, context);
  }
  void adapt(const Window& window, ExecutionContext& context) override;

 private:
  const McmcInput& input_;
  Gaussian gaussian_;
};

}  // namespace logitcore
