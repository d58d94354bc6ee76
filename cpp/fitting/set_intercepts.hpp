// Separation within matched sets.
//
// A direction separates the conditional likelihood if, in each set, it ranks no failure above a
// success. That is ordinary separation in the model with an intercept per set.
#pragma once

#include "fitting/separation.hpp"

namespace logitcore {

// The unconditional model whose first parameters are the intercepts of `model`'s sets.
GlmModel add_set_intercepts(const GlmModel& model);

// Projects a separation of that model on the slopes.
Separation eliminate_set_intercepts(Separation separation, Index set_count,
                                    const ExecutionContext& context);

}  // namespace logitcore
