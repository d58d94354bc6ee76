// R-hat and effective sample sizes, which pool the chains.
#pragma once

#include <span>

#include "diagnostics/chains.hpp"
#include "diagnostics/ranks.hpp"

namespace logitcore {

// Potential scale reduction factors. Each is undefined if a chain or half that it uses is constant.

// Gelman and Rubin's (1992) statistic. Undefined for one sequence.
double compute_bgr(const Sequences& sequences);

// The same statistic of the chains' halves, which also detects a trend within a chain.
double compute_split_rhat(const Chains& chains);

// The larger split R-hat of the normalised and of the folded ranks (Vehtari et al., 2021).
double compute_rank_rhat(const Chains& chains, const Ranks& ranks);

// Effective sample sizes from the chains' halves (Vehtari et al., 2021). Each is undefined if a
// half is constant or the chains are shorter than `min_draws_for_ess`.
inline constexpr Index min_draws_for_ess = 12;

double compute_ess_mean(const Chains& chains);
double compute_ess_bulk(const Chains& chains, const Ranks& ranks);
// The minimum of the effective sample sizes of the 5% and 95% quantiles.
double compute_ess_tail(const Chains& chains, std::span<const double> sorted);

// The Monte Carlo standard error of the mean.
double compute_mcse(const Chains& chains);

}  // namespace logitcore
