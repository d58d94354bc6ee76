#include <utility>
#include <vector>

#include "bindings/py_likelihood.hpp"
#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "firth/global_search.hpp"
#include "firth/outlier_coordinates.hpp"

namespace logitcore::bindings {
namespace {

// Its Python object keeps `wrapper` alive.
class PyFirthSearch {
 public:
  PyFirthSearch(const PyLikelihood& wrapper, std::optional<Matrix> plane, double min_safe_pivot,
                double value_tolerance, int thread_count)
      : wrapper_(wrapper),
        problem_{.likelihood = wrapper.likelihood,
                 .plane = std::move(plane),
                 .min_safe_pivot = min_safe_pivot,
                 .value_tolerance = value_tolerance},
        thread_count_(thread_count) {
    check_argument(wrapper.likelihood.family().predictor_count() == 1,
                   "Firth's penalty requires a binomial family");
    if (problem_.plane) wrapper.check_parameter_count(problem_.plane->rows());
  }

  std::pair<Vector, bool> approach_unpenalized(const Vector& start) const {
    wrapper_.check_parameter_count(start.size());
    UnpenalizedStart result = run(5, [&](ExecutionContext& context) {
      return approach_unpenalized_maximum(problem_.likelihood, start, context);
    });
    return {std::move(result.point), result.is_near_maximum};
  }

  FirthMode find_local(const Vector& start) const {
    wrapper_.check_parameter_count(start.size());
    return run(
        10, [&](ExecutionContext& context) { return find_local_mode(problem_, start, context); });
  }

  FirthMode find_highest(const std::vector<FirthMode>& known_modes,
                         const std::vector<Vector>& starts, bool is_quick) const {
    check_argument(!known_modes.empty() || !starts.empty(), "expected a mode or a start");
    for (const FirthMode& mode : known_modes) wrapper_.check_parameter_count(mode.point.size());
    for (const Vector& start : starts) wrapper_.check_parameter_count(start.size());
    const SearchEffort effort = is_quick ? SearchEffort::quick : SearchEffort::by_size;
    return run(is_quick ? 10 : 100, [&](ExecutionContext& context) {
      return find_highest_mode(problem_, known_modes, starts, effort, context);
    });
  }

  bool may_have_other_modes(Vector point, Matrix covariance_factor) const {
    wrapper_.check_parameter_count(point.size());
    wrapper_.check_parameter_count(covariance_factor.rows());
    const FirthMode mode{
        .point = std::move(point),
        .covariance_factor = {.shared = std::move(covariance_factor), .independent_sds = {}}};
    return run(1, [&](ExecutionContext& context) {
      return has_firth_outlier(problem_.likelihood) ||
             needs_restarts(problem_.likelihood, mode, context);
    });
  }

 private:
  // `work` costs about as much as `information_count` information matrices.
  template <class Work>
  std::invoke_result_t<Work, ExecutionContext&> run(double information_count,
                                                    const Work& work) const {
    return run_interruptible(thread_count_,
                             information_count * wrapper_.estimate_information_cost(), work);
  }

  const PyLikelihood& wrapper_;
  FirthProblem problem_;
  int thread_count_;
};

}  // namespace

void bind_firth(const py::module_& module) {
  module.attr("firth_outlier_threshold") = firth_outlier_threshold;
  py::class_<FirthMode>(module, "FirthMode")
      .def_property_readonly("point", [](const FirthMode& self) { return self.point; })
      .def_property_readonly("covariance_parts",
                             [](const FirthMode& self) {
                               const auto& [shared, sds] = self.covariance_factor;
                               return std::pair(shared,
                                                sds.size() > 0 ? std::optional(sds) : std::nullopt);
                             })
      .def_readonly("value", &FirthMode::value)
      .def_readonly("has_converged", &FirthMode::has_converged)
      .def_readonly("is_reliable", &FirthMode::is_reliable)
      .def_readonly("iterations", &FirthMode::iteration_count);
  py::class_<PyFirthSearch>(module, "FirthSearch")
      .def(py::init<const PyLikelihood&, std::optional<Matrix>, double, double, int>(),
           py::keep_alive<1, 2>())
      .def("approach_unpenalized_maximum", &PyFirthSearch::approach_unpenalized)
      .def("find_local_mode", &PyFirthSearch::find_local)
      .def("find_highest_mode", &PyFirthSearch::find_highest)
      .def("may_have_other_modes", &PyFirthSearch::may_have_other_modes);
}

}  // namespace logitcore::bindings
