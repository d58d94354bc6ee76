#pragma once

#include <pybind11/pybind11.h>

namespace py = pybind11;

namespace logitcore::bindings {

struct PyDesign;

void bind_design_products(py::module_& module, py::class_<PyDesign>& design);
void bind_design(py::module_& module);
void bind_text(py::module_& module);
void bind_model(const py::module_& module);
void bind_callback_density(py::module_& module);
void bind_polytomous(const py::module_& module);
void bind_conditional(py::module_& module);
void bind_priors(const py::module_& module);
void bind_information(pybind11::module_& module);
void bind_optimize(py::module_& module);
void bind_firth(const py::module_& module);
void bind_regularization(const py::module_& module);
void bind_fitting(py::module_& module);
void bind_estimability(py::module_& module);
void bind_clusters(py::module_& module);
void bind_mixed(py::module_& module);
void bind_predictive(py::module_& module);
void bind_mcmc(py::module_& module);
void bind_hierarchical(py::module_& module);
void bind_selection(py::module_& module);
void bind_diagnostics(py::module_& module);
void bind_metrics(py::module_& module);
void bind_testing(py::module_& module);

}  // namespace logitcore::bindings
