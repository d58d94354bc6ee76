#pragma once

#include <utility>

#include "mcmc/transition.hpp"
#include "selection/mode.hpp"

namespace logitcore {

// The modes whose probability is not negligible, the most probable first, and pairs of their
// indices that connect them all.
struct ModeGraph {
  std::vector<Mode> modes;
  std::vector<std::pair<Index, Index>> edges;
};

// Searches from models drawn from the prior. `initial_point` is a point at which the
// likelihood is positive, and whose parameters are zero unless fixed.
ModeGraph find_modes(SelectionTarget target, const Vector& initial_point, Random& random,
                     ExecutionContext& context);

// Metropolis-Hastings jumps along the edges of `graph`, which must outlive the result. The result
// is empty if there is no edge.
TransitionFactory make_graph_jumps(SelectionTarget target, const ModeGraph& graph, Random& random,
                                   ExecutionContext& context);

}  // namespace logitcore
