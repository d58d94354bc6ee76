#pragma once

#include "mcmc/sampler.hpp"

namespace logitcore {

// Where the data barely constrain a row of a heavy-tailed prior, the posterior has a long tail of
// small mass. Local moves rarely reach it, and the diagnostics cannot detect that. Returns
// Metropolis jumps along such rows, or an empty function if there are none. The jumps accompany
// another kernel and are not counted in `SamplerStats`.
//
// Their transition is reversible for `density`, which is that of `input` or a surrogate for it.
TransitionFactory find_tail_jumps(const McmcInput& input, const LogDensity& density,
                                  ExecutionContext& context);

}  // namespace logitcore
