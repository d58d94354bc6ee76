#include "mcmc/slice_sampler.hpp"

#include "mcmc/adaptation.hpp"

namespace logitcore {
namespace {

// `value` is the log density at the chain's position, and the result is that at the new one. The
// interval shrinks towards the current point, which is in the slice.
double sample_along_direction(const auto& log_density, const SliceOptions& options, Chain& chain,
                              VectorView direction, double value, Vector& trial) {
  Random& random = chain.random;
  const double log_height = value - random.draw_exponential();
  const double width =
      random.draw_uniform() < options.wide_probability ? options.wide_width : options.width;
  double low = -width * random.draw_uniform();
  double high = low + width;
  while (true) {
    const double distance = low + (high - low) * random.draw_uniform();
    trial = chain.position + distance * direction;
    if (value = log_density(trial); value >= log_height) {
      chain.position = trial;
      return value;
    }
    (distance < 0 ? low : high) = distance;
  }
}

}  // namespace

std::unique_ptr<Transition> make_slice_sweep(const McmcInput& input, const Matrix& directions,
                                             std::span<Chain> chain_batch,
                                             ExecutionContext& context) {
  auto update = [&input, &context, directions, trial = Vector(),
                 workspace = Workspace()](Chain& chain) mutable {
    const auto log_density = [&](const Vector& theta) {
      double result = 0;
      input.density.evaluate(theta, {&result, 1}, workspace, context);
      return result;
    };
    double value = log_density(chain.position);
    const bool is_reversed = draw_sweep_reversal(chain.random);
    for (Index k = 0; k < directions.cols(); ++k) {
      const auto direction = directions.col(is_reversed ? directions.cols() - 1 - k : k);
      value =
          sample_along_direction(log_density, input.options.slice, chain, direction, value, trial);
    }
    if (directions.cols() == directions.rows()) chain.stats.record_proposal(true);
  };
  return make_chainwise_transition(chain_batch, std::move(update));
}

void SliceSampler::adapt(const Window& window, ExecutionContext& /*context*/) {
  gaussian_ = match_moments(gaussian_, window, input_.options.moments);
}

const McmcEntry slice_entry{
    .name = "slice", .description = "slice sampling", .make = make_sampler<SliceSampler>};

}  // namespace logitcore
