#include "hierarchical/run_hierarchical.hpp"

#include "density/row_segments.hpp"
#include "hierarchical/fixed_effect_jumps.hpp"
#include "hierarchical/hierarchical_sampler.hpp"
#include "mcmc/run_chains.hpp"

namespace logitcore::hierarchical {
namespace {

void replace_parameters_by_factors(const JointModel& model, Eigen::Ref<Matrix> draws) {
  Covariances covariances(model);
  for (auto draw : draws.colwise()) {
    double* value = draw.data();
    covariances.set_parameters(value);
    for (Index k = 0; k < std::ssize(model.terms()); ++k) {
      for (Index i = 0; i < model.terms()[k].width(); ++i) {
        for (Index j = 0; j <= i; ++j) *value++ = covariances[k].factor()(i, j);
      }
    }
  }
}

}  // namespace

Index count_stored_values(const JointModel& model, bool stores_effects) {
  return model.covariance_parameter_count() +
         (stores_effects ? model.coefficient_count() : model.border_count());
}

Index get_stored_index(const JointModel& model, Index coefficient) {
  return model.covariance_parameter_count() + (coefficient < model.sparse_count()
                                                   ? coefficient + model.border_count()
                                                   : coefficient - model.sparse_count());
}

HierarchicalResult run_hierarchical(const JointModel& model, const Vector& fixed_effects,
                                    const SamplingOptions& options, Eigen::Ref<Matrix> draws,
                                    std::span<Index> divergences, ExecutionContext& context) {
  Vector mean = Vector::Zero(count_stored_values(model, true));
  const Index omitted_count = mean.size() - draws.rows();
  std::vector<Chain> chains;
  HierarchicalSampler sampler(model, fixed_effects, options, omitted_count > 0, chains, context);
  const TransitionFactory make_jumps =
      find_fixed_effect_jumps(model, fixed_effects, sampler, options, context);
  const DensityTraits traits = model.likelihood().traits();
  const Vector rates =
      run_chains(sampler, make_jumps, chains, options.schedule, draws, context, divergences,
                 count_row_segments(traits.row_count, traits.gradient_cost) > 1);
  replace_parameters_by_factors(model, draws);

  for (const auto draw : draws.colwise()) mean.head(draws.rows()) += draw;
  mean /= static_cast<double>(draws.cols());
  const auto iteration_count = static_cast<double>(
      options.chain_count * (options.schedule.iterations - options.schedule.burn));
  for (const Chain& chain : chains)
    mean.tail(omitted_count) += chain.position.tail(omitted_count) / iteration_count;
  return {.acceptance_rate = rates[0], .mean = mean};
}

}  // namespace logitcore::hierarchical
