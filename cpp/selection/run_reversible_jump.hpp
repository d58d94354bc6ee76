#pragma once

#include "density/incremental_likelihood.hpp"
#include "mcmc/run_chains.hpp"
#include "selection/model_space.hpp"

namespace logitcore {

// What a reversible-jump sampler is constructed from.
struct SelectionInput {
  SelectionTarget target;
  const SamplingOptions& options;
  IncrementalLikelihoodFactory make_likelihood;
  Vector row_precisions;  // Of the prior, at the best mode.
  Matrix starts;          // A column per chain.
  Random& random;         // For adaptation.
};

using SelectionEntry = SamplerEntry<SelectionInput>;

// Each is defined in its sampler's source file.
extern const SelectionEntry birth_death_entry, surrogate_transition_entry;

std::span<const SelectionEntry* const> get_selection_table();

// Samples models and their coefficients: by births and deaths if `options.sampler` is "walk", and
// otherwise by surrogate transitions. `initial_point` is as for `find_modes`.
SamplingResult run_reversible_jump(SelectionTarget target, const Vector& initial_point,
                                   const SamplingOptions& options, Eigen::Ref<Matrix> draws,
                                   ExecutionContext& context);

}  // namespace logitcore
