// Maximum likelihood with aliasing and separation.
#include <tuple>
#include <utility>
#include <vector>

#include "base/memory.hpp"
#include "base/parallel.hpp"
#include "bindings/py_conditional_likelihood.hpp"
#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "bindings/sparse_arrays.hpp"
#include "fitting/fit_model.hpp"

namespace logitcore::bindings {
namespace {

// A model, with what a fit needs besides.
struct PyModel {
  GlmModel model;
  std::vector<Indices> term_groups;
  double fit_cost;
};

ModelColumns make_model_columns(const PyDesign& design, Vector max_abs, Vector rounding_errors,
                                bool has_intercept, Indices terms = {}) {
  const Index count = design.design.column_count();
  check_argument(max_abs.size() == count && rounding_errors.size() == count &&
                     (terms.empty() || std::ssize(terms) == count) && (count > 0 || !has_intercept),
                 "expected one max_abs, rounding error and term per column");
  return {
      .matrix = design.design,
      .row_count = design.row_count,
      .precision = {.max_abs = std::move(max_abs), .rounding_errors = std::move(rounding_errors)},
      .has_intercept = has_intercept,
      .terms = std::move(terms)};
}

// `likelihood` has every column in every logit.
PyModel make_glm_model(const PyDensity& density, Vector max_abs, Vector rounding_errors,
                       bool has_intercept, bool is_parallel, const Array<Index>& terms,
                       std::vector<Indices> term_groups) {
  check_argument(has_intercept || !is_parallel, "parallel logits need an intercept");
  const auto* conditional = dynamic_cast<const PyConditionalLikelihood*>(&density);
  const PyLikelihood& likelihood = conditional != nullptr
                                       ? conditional->unconditional
                                       : dynamic_cast<const PyLikelihood&>(density);
  check_argument(conditional == nullptr || !has_intercept, "matched sets have no intercept");
  const auto owner = std::make_shared<GlmLikelihood>(likelihood.likelihood);
  GlmModel model(
      make_model_columns(likelihood.design, std::move(max_abs), std::move(rounding_errors),
                         has_intercept, {terms.data(), terms.data() + terms.size()}),
      {.family = {owner, &owner->family()},
       .offset = likelihood.offset,
       .is_parallel = is_parallel,
       .set_offsets = conditional != nullptr ? conditional->set_offsets : nullptr});
  likelihood.check_parameter_count(model.parameter_count());
  return {.model = std::move(model),
          .term_groups = std::move(term_groups),
          .fit_cost = 5 * density.estimate_information_cost()};
}

py::tuple fit_py_model(const PyModel& self, Vector start, const std::optional<Vector>& warm_start,
                       bool needs_expected_information, const py::function& solve_cone,
                       int thread_count) {
  check_argument(start.size() == self.model.parameter_count() &&
                     (!warm_start || warm_start->size() == start.size()),
                 "expected a start per parameter");
  const auto call_solver = [&](const SparseMatrix& normals) {
    const py::gil_scoped_acquire acquire;
    const auto [point, is_strict] =
        solve_cone(write_table(normals)).cast<std::pair<Vector, Array<bool>>>();
    check_argument(point.size() == normals.column_count && is_strict.size() == normals.row_count(),
                   "expected a point of the cone, and a flag per constraint");
    return ConePoint{.point = point,
                     .is_strict = {is_strict.data(), is_strict.data() + is_strict.size()}};
  };
  const FitOptions options{.start = std::move(start),
                           .warm_start = warm_start.value_or(Vector()),
                           .term_groups = self.term_groups,
                           .solve_cone = call_solver,
                           .needs_expected_information = needs_expected_information};
  FitResult result = run_interruptible(thread_count, self.fit_cost, [&](ExecutionContext& context) {
    return fit_model(self.model, options, context);
  });
  return py::make_tuple(std::move(result.search), result.converged, std::move(result.space),
                        std::move(result.limit));
}

struct LinearProgramRequest : std::exception {};

// The value, the rank, and the search if it found the maximum in the submodel's own coordinates.
using SubsetFit = std::optional<std::tuple<double, Index, std::optional<OptimizeResult>>>;

// Each start has a value for every parameter, in the subset or not. A fit is empty if it did not
// converge, or needs a linear programme, for which the worker threads do not call Python.
std::vector<SubsetFit> fit_subsets(const PyModel& self, const std::vector<Indices>& subsets,
                                   const Vector& start, const std::vector<Vector>& warm_starts,
                                   int thread_count) {
  const Index size = self.model.parameter_count();
  check_argument(subsets.size() == warm_starts.size(), "expected one start per subset");
  for (std::size_t k = 0; k < subsets.size(); ++k) {
    check_argument(std::ranges::is_sorted(subsets[k], std::less_equal()), "a subset must ascend");
    check_indices(subsets[k], size, "parameter index out of range");
    check_argument(start.size() == size && warm_starts[k].size() == size,
                   "expected a start per parameter");
  }
  std::vector<SubsetFit> fits(subsets.size());
  const auto fit_subset = [&](Index k, ExecutionContext& context) {
    const std::span subset(subsets[k]);
    const GlmModel model = self.model.select_parameters(subset);
    check_argument(model.has_full_layout(), "a subset must have each of its columns in all logits");
    FitResult result = fit_model(
        model,
        {.start = start(subset),
         .warm_start = warm_starts[k](subset),
         .term_groups = self.term_groups,
         .solve_cone = [](const SparseMatrix&) -> ConePoint { throw LinearProgramRequest(); },
         .needs_expected_information = false},
        context);
    if (!result.converged) return;
    auto& fit = fits[k].emplace(result.search.value, result.rank, std::nullopt);
    if (!result.space && !result.limit) std::get<2>(fit) = std::move(result.search);
  };
  const double cost = self.fit_cost * static_cast<double>(subsets.size());
  run_interruptible(thread_count, cost, [&](ExecutionContext& context) {
    parallel_for(context, std::ssize(subsets), [&](Index k) {
      try {
        fit_subset(k, context);
      } catch (const LinearProgramRequest&) {
        fits[k].reset();
      }
    });
  });
  return fits;
}

void bind_fit_results(const py::module_& module) {
  py::class_<ModelColumns>(module, "ModelColumns")
      .def_property_readonly("design",
                             [](const ModelColumns& self) {
                               return PyDesign{.design = self.matrix, .row_count = self.row_count};
                             })
      .def_property_readonly("max_abs",
                             [](const ModelColumns& self) { return self.precision.max_abs; })
      .def_property_readonly(
          "rounding_errors",
          [](const ModelColumns& self) { return self.precision.rounding_errors; })
      .def_readonly("has_intercept", &ModelColumns::has_intercept);
  py::class_<ColumnSpace>(module, "ColumnSpace")
      .def_property_readonly("columns",
                             [](const ColumnSpace& self) { return self.working.model.columns(); })
      .def_property_readonly("parameters",
                             [](const ColumnSpace& self) {
                               return copy_to_array<Index>(self.working.model.parameters());
                             })
      .def_property_readonly(
          "retained",
          [](const ColumnSpace& self) { return copy_to_array<Index>(self.working.replaced); })
      .def_property_readonly(
          "basis", [](const ColumnSpace& self) { return write_table(self.working.basis); })
      .def_property_readonly(
          "null_vectors", [](const ColumnSpace& self) { return write_table(self.null_vectors); });
  py::class_<Limit>(module, "Limit")
      .def_property_readonly("infinite_signs",
                             [](const Limit& self) { return self.infinite_signs; })
      .def_property_readonly("basis", [](const Limit& self) { return write_table(self.basis); })
      .def_property_readonly("span",
                             [](const Limit& self) { return write_table(self.separation.span); })
      .def_property_readonly("cone",
                             [](const Limit& self) { return write_table(self.separation.cone); })
      .def_property_readonly("interior", [](const Limit& self) { return self.separation.interior; })
      .def_property_readonly("tolerance",
                             [](const Limit& self) { return self.separation.tolerance; });
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 sets the signature.
void translate_memory_error(std::exception_ptr exception) {
  try {
    if (exception) std::rethrow_exception(exception);
  } catch (const InsufficientMemory& error) {
    const py::object value = py::module_::import("logitcore._utils.memory")
                                 .attr("build_memory_error")(error.value_count, error.subject,
                                                             "merge levels, or drop terms");
    py::set_error(py::type::of(value), value);
  }
}

}  // namespace

void bind_fitting(py::module_& module) {
  py::register_local_exception_translator(translate_memory_error);
  module.attr("EXTREME_OUTLIER_THRESHOLD") = extreme_outlier_threshold;
  bind_fit_results(module);
  py::class_<PyModel>(module, "GlmModel")
      .def(py::init(&make_glm_model))
      .def("fit", fit_py_model)
      .def("fit_subsets", fit_subsets)
      .def("fit_initial_point",
           [](const PyModel& self, int thread_count) {
             return run_interruptible(thread_count, self.fit_cost, [&](ExecutionContext& context) {
               return fit_initial_point(self.model, context);
             });
           })
      .def("reduce_to_full_rank", [](const PyModel& self, int thread_count) {
        return run_interruptible(thread_count, self.fit_cost, [&](ExecutionContext& context) {
          return reduce_to_full_rank(self.model, context);
        });
      });
  module.def("compute_min_safe_pivot", [](Vector rounding_errors) {
    return ColumnPrecision{.max_abs = {}, .rounding_errors = std::move(rounding_errors)}
        .compute_min_safe_pivot();
  });
  module.def("compute_row_scales", [](const PyDesign& design, Vector max_abs,
                                      Vector rounding_errors) {
    return Vector(make_model_columns(design, std::move(max_abs), std::move(rounding_errors), false)
                      .compute_row_scales()
                      .head(design.row_count));
  });
  module.def("find_aliased_columns", [](const PyDesign& design, Vector max_abs,
                                        Vector rounding_errors, bool has_intercept,
                                        int thread_count) {
    const ModelColumns columns =
        make_model_columns(design, std::move(max_abs), std::move(rounding_errors), has_intercept);
    return run_interruptible(thread_count, 8 * design.design.estimate_gram_cost(),
                             [&](auto& context) { return find_aliased_columns(columns, context); });
  });
}

}  // namespace logitcore::bindings
