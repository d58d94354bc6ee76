#pragma once

#include "mcmc/run_chains.hpp"

namespace logitcore {

// The samplers that `SamplingOptions::sampler` can name.
std::span<const McmcEntry* const> get_mcmc_table();

// Runs the named sampler from starts dispersed around the posterior mode, with jumps between modes
// if there may be several. `draws` and `divergences` are those of `run_chains`.
SamplingResult run_mcmc(const LogDensity& density, const Vector& mode, const Matrix& precision,
                        const SamplingOptions& options, Eigen::Ref<Matrix> draws,
                        std::span<Index> divergences, ExecutionContext& context);

}  // namespace logitcore
