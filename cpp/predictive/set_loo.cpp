#include "predictive/set_loo.hpp"

#include "diagnostics/psis.hpp"

namespace logitcore {
namespace {

void map_set_blocks(const ConditionalLikelihood& likelihood, Index draw_count,
                    ExecutionContext& context, const std::function<void(RowRange)>& visit) {
  const DensityTraits traits = likelihood.traits();
  const double row_cost = traits.gradient_cost / static_cast<double>(traits.row_count);
  map_blocks(traits.row_count, row_cost * static_cast<double>(draw_count), context,
             [&](RowRange block, Scratch<double>& /*scratch*/) { visit(block); });
}

}  // namespace

Matrix compute_set_loo(const ConditionalLikelihood& likelihood, MatrixView thetas,
                       double relative_efficiency, ExecutionContext& context) {
  Matrix result(3, likelihood.set_count());
  map_set_blocks(likelihood, thetas.cols(), context, [&](RowRange block) {
    Psis psis(thetas.cols(), relative_efficiency);
    likelihood.evaluate_sets(block, thetas, context, [&](Index set, auto values) {
      const RowLoo loo = psis.from_log_likelihood(values);
      result.col(set) << loo.elpd_loo, loo.lpd, loo.pareto_k;
    });
  });
  return result;
}

Matrix compute_set_log_likelihoods(const ConditionalLikelihood& likelihood, MatrixView thetas,
                                   ExecutionContext& context) {
  Matrix result(thetas.cols(), likelihood.set_count());
  map_set_blocks(likelihood, thetas.cols(), context, [&](RowRange block) {
    likelihood.evaluate_sets(block, thetas, context, [&](Index set, auto values) {
      std::ranges::copy(values, result.col(set).data());
    });
  });
  return result;
}

}  // namespace logitcore
