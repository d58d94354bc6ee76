#include <string>
#include <tuple>
#include <vector>

#include "bindings/py_likelihood.hpp"
#include "bindings/py_sampling_options.hpp"
#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "selection/run_reversible_jump.hpp"

namespace py = pybind11;

namespace logitcore::bindings {
namespace {

bool are_valid_indices(const std::vector<Index>& indices, Index limit) {
  return std::ranges::all_of(indices, [&](Index index) { return index >= 0 && index < limit; });
}

void check_space(const ModelSpace& space, Index parameter_count) {
  check_argument(
      are_valid_indices(space.fixed, parameter_count) &&
          std::ssize(space.size_log_odds) == space.term_count(),
      "space must have valid fixed parameter indices and one size_log_odds entry per term");
  for (const Term& term : space.terms) {
    check_argument(
        !term.parameters.empty() && are_valid_indices(term.parameters, parameter_count) &&
            are_valid_indices(term.ancestors, space.term_count()),
        "a term must have at least one parameter, and valid parameter and ancestor indices");
  }
}

std::tuple<std::string_view, double> sample_models_into(
    const PyLikelihood& wrapper, const LinearPrior& prior, const ModelSpace& space,
    const Vector& initial_point, const PySamplingOptions& options, Eigen::Ref<Matrix> draws,
    int thread_count, const py::object& on_progress) {
  wrapper.check_parameter_count(initial_point.size());
  wrapper.check_parameter_count(draws.rows());
  check_space(space, initial_point.size());
  check_argument(draws.cols() == options.chain_count * options.schedule.draw_count(),
                 "draws must have one column per kept draw");
  const SelectionTarget target{.likelihood = wrapper.likelihood,
                               .prior = prior,
                               .space = space,
                               .options = options.selection};
  const auto sample = [&](ExecutionContext& context) {
    return run_reversible_jump(target, initial_point, options, draws, context);
  };
  const SamplingResult result = run_interruptible(thread_count, HUGE_VAL, sample, on_progress);
  return {result.choice.name, result.acceptance_rates[0]};
}

}  // namespace

void bind_selection(py::module_& module) {
  py::class_<Term>(module, "Term").def(py::init<std::vector<Index>, std::vector<Index>, double>());
  py::class_<ModelSpace>(module, "ModelSpace")
      .def(py::init<std::vector<Index>, std::vector<Term>, std::vector<double>>());
  module.attr("SELECTION_SAMPLERS") = describe_samplers(get_selection_table());
  module.def("run_reversible_jump", sample_models_into);
}

}  // namespace logitcore::bindings
