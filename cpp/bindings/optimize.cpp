#include <pybind11/native_enum.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "bindings/py_likelihood.hpp"
#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "density/affine_restriction.hpp"
#include "optimize/matrix_free.hpp"
#include "optimize/newton.hpp"
#include "optimize/submodel_bounds.hpp"

namespace logitcore::bindings {
namespace {

constexpr double typical_iteration_count = 5;

OptimizeResult maximize_density(const PyDensity& wrapper, const LogDensity& density, Vector start,
                                int thread_count) {
  return run_interruptible(
      thread_count, typical_iteration_count * wrapper.estimate_information_cost(),
      [&](ExecutionContext& context) { return maximize(density, std::move(start), context); });
}

OptimizeResult maximize_all(const PyDensity& wrapper, PyPrior prior, Vector start,
                            int thread_count) {
  wrapper.check_parameter_count(start.size());
  if (std::holds_alternative<std::monostate>(prior))
    return maximize_density(wrapper, wrapper.density(), std::move(start), thread_count);
  return maximize_density(wrapper, *wrapper.make_posterior(prior), std::move(start), thread_count);
}

OptimizeResult maximize_without_matrix(const PyLikelihood& wrapper, const QuadraticPenalty& penalty,
                                       Vector start, Index max_gradient_count, int thread_count) {
  wrapper.check_parameter_count(start.size());
  wrapper.check_parameter_count(penalty.parameter_count());
  const double cost = static_cast<double>(max_gradient_count) * wrapper.estimate_gradient_cost();
  return run_interruptible(thread_count, cost, [&](ExecutionContext& context) {
    return maximize_matrix_free(wrapper.likelihood, penalty, std::move(start), max_gradient_count,
                                context);
  });
}

OptimizeResult maximize_on_subspace(const PyDensity& wrapper, PyPrior prior, Vector origin,
                                    Matrix basis, int thread_count) {
  wrapper.check_parameter_count(origin.size());
  wrapper.check_parameter_count(basis.rows());
  const auto posterior = wrapper.make_posterior(prior);
  const AffineRestriction density(*posterior, std::move(origin), std::move(basis));
  return maximize_density(wrapper, density, Vector::Zero(density.parameter_count()), thread_count);
}

using Subsets = std::vector<std::vector<Index>>;

void check_subset(const PyLikelihood& wrapper, const std::vector<Index>& subset) {
  check_argument(std::ranges::is_sorted(subset), "subset must be in ascending order");
  check_indices(subset, wrapper.likelihood.parameter_count(), "parameter index out of range");
}

// Returns a row of starts and an upper bound per move.
std::pair<Matrix, std::vector<double>> bound_submodels(const PyLikelihood& wrapper,
                                                       const std::vector<Index>& current,
                                                       const Vector& point, const Subsets& moves,
                                                       int thread_count) {
  wrapper.check_parameter_count(point.size());
  check_subset(wrapper, current);
  for (const auto& move : moves) check_subset(wrapper, move);
  const SubmodelBounds result = run_interruptible(
      thread_count, 3 * wrapper.estimate_information_cost(), [&](ExecutionContext& context) {
        return compute_submodel_bounds(wrapper.likelihood, current, point, moves, context);
      });
  return {result.starts.transpose(), {result.upper_bounds.begin(), result.upper_bounds.end()}};
}

}  // namespace

void bind_optimize(py::module_& module) {
  py::native_enum<OptimizeStatus>(module, "OptimizeStatus", "enum.Enum")
      .value("converged", OptimizeStatus::converged)
      .value("stalled", OptimizeStatus::stalled)
      .value("failed", OptimizeStatus::failed)
      .finalize();
  py::class_<OptimizeResult>(module, "OptimizeResult")
      .def_property_readonly("point", [](const OptimizeResult& self) { return self.point; })
      .def_readonly("value", &OptimizeResult::value)
      .def_readonly("information", &OptimizeResult::information)
      .def_readonly("status", &OptimizeResult::status)
      .def_readonly("iterations", &OptimizeResult::iteration_count);

  module.def("maximize", maximize_all);
  module.def("maximize_matrix_free", maximize_without_matrix);
  module.def("maximize_on_subspace", maximize_on_subspace);
  module.def("compute_submodel_bounds", bound_submodels);
}

}  // namespace logitcore::bindings
