// The highest maximum of Firth's penalised likelihood.
//
// By the Cauchy-Binet formula the determinant in the penalty is a sum of log-concave terms, one per
// set of rows. Local maxima therefore differ in which rows of high leverage keep their weight, and
// the search restarts from the best ones with such a row's weight restored or removed.
#pragma once

#include <cstdint>
#include <vector>

#include "firth/local_search.hpp"

namespace logitcore {

// `by_size` tries more rows and modes, unless the problem is large.
enum class SearchEffort : std::uint8_t { quick, by_size };

// A best-first search from the `known_modes` and from the modes that `starts` lead to, of which
// there must be at least one. The result may not have converged.
FirthMode find_highest_mode(const FirthProblem& problem, std::vector<FirthMode> known_modes,
                            const std::vector<Vector>& starts, SearchEffort effort,
                            ExecutionContext& context);

// Whether a search with `SearchEffort::by_size` would restart from `mode`.
bool needs_restarts(const GlmLikelihood& likelihood, const FirthMode& mode,
                    ExecutionContext& context);

}  // namespace logitcore
