#pragma once

#include "mcmc/sampler.hpp"

namespace logitcore {

// Null where subsampling is unsupported, or full passes are better.
std::unique_ptr<Sampler> make_subsampling_sampler_if_cheaper(const McmcInput& input,
                                                             ExecutionContext& context);

}  // namespace logitcore
