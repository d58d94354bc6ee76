#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "bindings/py_likelihood.hpp"
#include "bindings/register.hpp"
#include "priors/linear_prior.hpp"
#include "priors/quadratic_penalty.hpp"
#include "priors/student_t_density.hpp"

namespace py = pybind11;

namespace logitcore::bindings {
namespace {

using IndexVector = Eigen::Matrix<Index, Eigen::Dynamic, 1>;

// A density's name and its constructor's arguments.
using DensitySpec = std::pair<std::string, std::vector<double>>;

// `indices` selects the constructor's arguments.
template <typename Density, std::size_t... indices>
std::shared_ptr<const ScalarDensity> make_density(
    [[maybe_unused]] const std::vector<double>& arguments) {
  check_argument(arguments.size() == sizeof...(indices), "wrong number of density arguments");
  return std::make_shared<Density>(arguments[indices]...);
}

std::shared_ptr<const ScalarDensity> make_named_density(const DensitySpec& spec) {
  static const std::map<std::string, decltype(&make_density<NormalDensity>)> factories = {
      {"normal", make_density<NormalDensity>},
      {"student_t", make_density<StudentTDensity, 0>},
  };
  const auto factory = factories.find(spec.first);
  if (factory == factories.end()) throw py::value_error("unregistered density: " + spec.first);
  return factory->second(spec.second);
}

LinearPrior make_linear_prior(Index parameter_count, const IndexVector& rows,
                              const IndexVector& columns, const Vector& values,
                              const Vector& centre, const std::vector<DensitySpec>& density_specs,
                              double log_jacobian) {
  check_argument(rows.size() == values.size() && columns.size() == values.size() &&
                     centre.size() == std::ssize(density_specs),
                 "rows, columns and values must have equal lengths, as must centre and densities");
  std::vector<LinearPrior::Entry> entries;
  entries.reserve(values.size());
  for (Index k = 0; k < values.size(); ++k) {
    entries.push_back({.row = rows[k], .parameter = columns[k], .value = values[k]});
  }
  LinearPrior::Densities densities(density_specs.size());
  std::ranges::transform(density_specs, densities.begin(), make_named_density);
  return {parameter_count, entries, centre, densities, log_jacobian};
}

QuadraticPenalty make_quadratic_penalty(Vector diagonal, Matrix updates, Matrix downdates) {
  check_argument(updates.rows() == diagonal.size() && downdates.rows() == diagonal.size(),
                 "updates and downdates must have a row per entry of diagonal");
  return {std::move(diagonal), std::move(updates), std::move(downdates)};
}

}  // namespace

void bind_priors(const py::module_& module) {
  const py::class_<Prior> prior_class(module, "Prior");
  py::class_<LinearPrior, Prior>(module, "LinearPrior")
      .def(py::init(&make_linear_prior))
      // A test hook, as only the rare reversible jumps between modes use the mixing density.
      .def_static("evaluate_log_mixing_kernel",
                  [](const DensitySpec& spec, double precision) {
                    return make_named_density(spec)->log_mixing_kernel(precision);
                  })
      .def("differentiate",
           [](const LinearPrior& prior, const Vector& theta) -> std::pair<Vector, Matrix> {
             check_argument(theta.size() == prior.parameter_count(),
                            "expected one value per parameter");
             Vector gradient = Vector::Zero(theta.size());
             Matrix precision = Matrix::Zero(theta.size(), theta.size());
             ExecutionContext context(1);
             prior.differentiate(theta, gradient, &precision, context);
             return {gradient, precision.selfadjointView<Eigen::Lower>()};
           })
      .def("minorize", [](const LinearPrior& prior, const Vector& theta, double smoothing) {
        check_argument(theta.size() == prior.parameter_count(), "expected one value per parameter");
        return prior.minorize(theta, smoothing);
      });
  py::class_<QuadraticPenalty, Prior>(module, "QuadraticPenalty")
      .def(py::init(&make_quadratic_penalty));
  py::class_<Jeffreys, Prior>(module, "Jeffreys")
      .def(py::init([](const PyLikelihood& wrapper) { return Jeffreys(wrapper.likelihood); }),
           py::keep_alive<1, 2>());
}

}  // namespace logitcore::bindings
