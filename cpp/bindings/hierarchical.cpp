#include <tuple>
#include <vector>

#include "bindings/py_likelihood.hpp"
#include "bindings/py_random_terms.hpp"
#include "bindings/py_sampling_options.hpp"
#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "hierarchical/run_hierarchical.hpp"

namespace py = pybind11;

namespace logitcore::bindings {
namespace {

// Returns the draws with a row each, their mean, the indices in a draw of the fixed effects and of
// each term's first effect, the acceptance rate and the divergence counts.
py::tuple sample_hierarchical(const PyLikelihood& wrapper, const Prior& prior,
                              const PyRandomTerms& py_terms,
                              std::tuple<double, double, double> covariance_prior,
                              const Vector& fixed_effects, const PySamplingOptions& options,
                              bool stores_effects, int thread_count,
                              const py::object& on_progress) {
  wrapper.check_parameter_count(fixed_effects.size());
  const std::vector<RandomTerm> terms = read_random_terms(py_terms, wrapper.design.row_count);
  const auto [sd_scale, sd_power, concentration] = covariance_prior;
  const hierarchical::JointModel model(
      wrapper.likelihood, prior, terms,
      {.sd_scale = sd_scale, .sd_power = sd_power, .lkj_concentration = concentration});

  const Index draw_count = options.chain_count * options.schedule.draw_count();
  const Index size = count_stored_values(model, stores_effects);
  py::array_t<double> draws({draw_count, size});
  std::vector<Index> divergences(draw_count);
  const auto sample = [&, data = draws.mutable_data()](ExecutionContext& context) {
    return run_hierarchical(model, fixed_effects, options, Matrix::Map(data, size, draw_count),
                            divergences, context);
  };
  const auto result = run_interruptible(thread_count, HUGE_VAL, sample, on_progress);

  std::vector<Index> fixed_indices, first_effect_indices;
  for (const Index index : model.fixed_indices())
    fixed_indices.push_back(get_stored_index(model, index));
  for (const hierarchical::TermLayout& layout : model.terms())
    first_effect_indices.push_back(get_stored_index(model, layout.first_coefficient));
  return py::make_tuple(draws, result.mean, fixed_indices, first_effect_indices,
                        result.acceptance_rate, py::array_t<Index>(draw_count, divergences.data()));
}

}  // namespace

void bind_hierarchical(py::module_& module) { module.def("run_hierarchical", sample_hierarchical); }

}  // namespace logitcore::bindings
