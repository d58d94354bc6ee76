#include <pybind11/native_enum.h>

#include <tuple>
#include <vector>

#include "bindings/py_likelihood.hpp"
#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "families/binomial.hpp"
#include "priors/linear_prior.hpp"

namespace py = pybind11;

namespace logitcore::bindings {
namespace {

PyLikelihood make_binomial(const PyDesign& design, Vector column_max_abs,
                           const std::optional<Vector>& offset, const Link& link,
                           VectorView successes, const std::optional<Vector>& trials,
                           const std::optional<Vector>& weights) {
  check_argument(successes.size() == design.row_count &&
                     (!trials || trials->size() == design.row_count) &&
                     (!weights || weights->size() == design.row_count),
                 "expected one outcome per row");
  auto family = std::make_shared<Binomial>(link, successes, get_data_or_null(trials),
                                           get_data_or_null(weights), design.design.row_count());
  return PyLikelihood::create(design, std::move(family), {design.design}, std::move(column_max_abs),
                              offset);
}

std::tuple<double, Vector, Matrix> differentiate(const PyLikelihood& self, const Vector& theta,
                                                 Information information, int thread_count) {
  self.check_parameter_count(theta.size());
  Derivatives result = run_interruptible(
      thread_count, self.estimate_information_cost(), [&](ExecutionContext& context) {
        return self.likelihood.differentiate(theta, information, context);
      });
  return {result.value, std::move(result.gradient),
          result.information.selfadjointView<Eigen::Lower>()};
}

// Columns of each row's log likelihood, score and expected weight.
Matrix compute_row_terms(const PyLikelihood& self, const Vector& eta) {
  const auto padded = self.design.pad(eta);
  const RowRange all{.first = 0, .count = self.likelihood.row_count()};
  const Family& family = self.likelihood.family();
  Matrix terms(all.count, 3);
  family.row_log_likelihoods(all, padded.data(), terms.col(0).data());
  family.differentiate(all, padded.data(), Information::expected, terms.col(1).data(),
                       terms.col(2).data());
  return terms;
}

double apply_link(const Link& link, double probability) {
  check_argument(probability > 0 && probability < 1, "probability must be in (0, 1)");
  return link.forward(probability);
}

// The inverse link (order 0) or one of its first two derivatives.
Vector compute_inverse_link(const Link& link, VectorView eta, int order) {
  Vector values(kernels::pad_count(eta.size()));
  values << eta, Vector::Zero(values.size() - eta.size());
  const auto select_output = [&](int derivative_order) {
    return order == derivative_order ? values.data() : nullptr;
  };
  link.probability(values.data(), values.size(), select_output(0), select_output(1),
                   select_output(2));
  values.conservativeResize(eta.size());
  return values;
}

}  // namespace

PyLikelihood PyLikelihood::create(const PyDesign& design, std::shared_ptr<const Family> family,
                                  std::vector<DesignMatrix> designs, Vector column_max_abs,
                                  const std::optional<Vector>& offset) {
  Index parameter_count = 0;
  for (const DesignMatrix& columns : designs) parameter_count += columns.column_count();
  check_argument(column_max_abs.size() == parameter_count,
                 "expected one column_max_abs entry per parameter");
  const auto padded = std::make_shared<Buffer<double>>(design.pad(offset));
  return {design, padded,
          GlmLikelihood(std::move(family), std::move(designs), std::move(column_max_abs),
                        get_data_or_null(*padded))};
}

std::unique_ptr<Posterior> PyDensity::make_posterior(PyPrior prior) const {
  static const LinearPrior flat(0, {}, Vector(), {}, 0);
  if (const auto* jeffreys = std::get_if<const Jeffreys*>(&prior))
    return std::make_unique<FirthLikelihood>(**jeffreys);
  const auto* given = std::get_if<const Prior*>(&prior);
  return std::make_unique<Posterior>(density(), given != nullptr ? **given : flat);
}

void bind_model(const py::module_& module) {
  const kernels::Kernels& table = kernels::get_active_table();
  module.attr("SIMD") = table.name;
  py::class_<Link>(module, "Link")
      .def_readonly("description", &Link::description)
      .def_readonly("offset_tilt", &Link::offset_tilt)
      .def("forward", apply_link)
      .def("inverse", compute_inverse_link);
  const py::dict links;
  for (const Link& link : std::span(table.links, table.link_count))
    links[link.name] = py::cast(&link, py::return_value_policy::reference);
  module.attr("LINKS") = links;
  py::native_enum<Information>(module, "Information", "enum.Enum")
      .value("observed", Information::observed)
      .value("expected", Information::expected)
      .finalize();

  const py::class_<PyDensity> density(module, "Density");
  py::class_<PyLikelihood, PyDensity>(module, "Likelihood")
      .def(py::init(&make_binomial))
      .def_property_readonly(
          "exclusive_parameter_count",
          [](const PyLikelihood& self) { return self.likelihood.exclusive_parameters().size(); })
      .def("differentiate", differentiate)
      .def("compute_row_terms", compute_row_terms);
}

}  // namespace logitcore::bindings
