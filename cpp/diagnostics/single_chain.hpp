// The convergence diagnostics of one chain.
#pragma once

#include <span>

namespace logitcore {

// Geweke's (1992) z-score for the difference between the means of the `first` and the `last`
// fraction of a chain, in the windows that R's coda uses. Undefined if either window is constant.
double compute_geweke(std::span<const double> chain, double first, double last);

struct RunLength {
  double burn_in;
  double total;  // including the burn-in
};

// Raftery and Lewis's (1992) run length for the quantile at `probability`. `precision` is the
// required reciprocal variance of the estimated probability, and `tolerance` the distance from the
// stationary distribution at which burn-in ends. Undefined unless the chain crosses the quantile in
// both directions.
RunLength compute_raftery_lewis(std::span<const double> chain, double probability, double precision,
                                double tolerance);

}  // namespace logitcore
