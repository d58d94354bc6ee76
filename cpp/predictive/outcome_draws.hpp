#pragma once

#include <cstdint>
#include <span>

#include "base/random.hpp"
#include "kernels/kernels.hpp"

namespace logitcore {

// Draws a uniform value u per element of `eta`, and writes the number of `shifts` for which u is
// below the inverse link of eta + shift. With the single shift 0, that is a Bernoulli outcome.
void draw_threshold_counts(const kernels::Link& link, std::span<const double> eta,
                           std::span<const double> shifts, Random& random, std::uint16_t* counts);

}  // namespace logitcore
