// Maximum likelihood for models with random effects.
#include <tuple>
#include <utility>

#include "bindings/py_random_terms.hpp"
#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "mixed/average_information.hpp"
#include "mixed/maximize_marginal.hpp"
#include "mixed/normal_mixture.hpp"

namespace logitcore::bindings {
namespace {

using PyRule = std::pair<Vector, Vector>;

struct PyMixedModel {
  static PyMixedModel create(const PyDesign& design, const std::optional<Vector>& offset,
                             const PyRandomTerms& terms, std::unique_ptr<RowLikelihood> outcomes) {
    RandomDesign random(read_random_terms(terms, design.row_count), design.design.row_count());
    return {.model = {.fixed = design.design,
                      .offset = design.pad(offset),
                      .outcomes = std::move(outcomes),
                      .random = std::move(random)}};
  }

  // Validates the arguments, and returns work(rule, context).
  auto run(const PyRule& arrays, const Vector& point, const Vector& modes, Index evaluation_count,
           int thread_count, const auto& work) const {
    const QuadratureRule rule{.nodes = arrays.first, .log_weights = arrays.second};
    check_argument(rule.nodes.size() == rule.log_weights.size() &&
                       (rule.nodes.size() == 1 || model.random.covariate_count() == 1),
                   "expected a weight per node, and one node unless there is one scalar term");
    check_argument(
        point.size() == model.parameter_count() && modes.size() == model.random.effect_count(),
        "expected a value per parameter and a mode per effect");
    const Index row_cost = 50 * (model.random.covariate_count() + rule.nodes.size());
    const double cost = model.fixed.entry_count() + model.random.pattern().estimate_cost() +
                        static_cast<double>(row_cost * model.fixed.row_count());
    return run_interruptible(thread_count, cost * static_cast<double>(evaluation_count),
                             [&](ExecutionContext& context) { return work(rule, context); });
  }

  // Returns work(modes, context).
  auto run_at_modes(const Vector& point, const Vector& start, int thread_count,
                    const auto& work) const {
    const PyRule laplace(Vector::Zero(1), Vector::Zero(1));
    return run(laplace, point, start, 1, thread_count, [&](const auto&, auto& context) {
      ConditionalModes modes(model);
      check_argument(modes.find(point, start, context),
                     "the conditional modes were not found; check the data for extreme values");
      return work(modes, context);
    });
  }

  MixedModel model;
};

PyMixedModel make_binomial_mixed(const PyDesign& design, const std::optional<Vector>& offset,
                                 const PyRandomTerms& terms, const kernels::Link& link,
                                 const Vector& successes, const Vector& failures) {
  return PyMixedModel::create(
      design, offset, terms, make_binomial_rows(link, design.pad(successes), design.pad(failures)));
}

PyMixedModel make_cumulative_mixed(const PyDesign& design, const std::optional<Vector>& offset,
                                   const PyRandomTerms& terms, const kernels::Link& link,
                                   Index threshold_count, const Array<Index>& lower,
                                   const Array<Index>& upper, const Vector& weights) {
  for (const auto& indices : {view_array(lower), view_array(upper)}) {
    const auto is_valid = [=](Index index) { return index < threshold_count; };
    check_argument(threshold_count > 0 && std::ssize(indices) == design.row_count &&
                       std::ranges::all_of(indices, is_valid),
                   "expected two threshold indices per row");
  }
  return PyMixedModel::create(design, offset, terms,
                              make_cumulative_rows(link, threshold_count, view_array(lower),
                                                   view_array(upper), design.pad(weights)));
}

auto maximize_mixed(const PyMixedModel& self, const PyRule& arrays, const Vector& origin,
                    const Vector& modes, const Matrix& basis, double tolerance, int thread_count) {
  check_argument(basis.rows() == origin.size(), "expected a row of basis per parameter");
  auto [maximum, has_converged, iteration_count] =
      self.run(arrays, origin, modes, 10, thread_count, [&](const auto& rule, auto& context) {
        MarginalLikelihood likelihood(self.model, rule);
        return maximize_marginal(likelihood, origin, basis, modes, tolerance, context);
      });
  return std::tuple(std::move(maximum.point), maximum.value, std::move(maximum.gradient),
                    std::move(maximum.modes), has_converged, iteration_count);
}

Matrix compute_mixed_information(const PyMixedModel& self, const PyRule& arrays,
                                 const Vector& point, const Vector& modes, const Matrix& basis,
                                 int thread_count) {
  check_argument(basis.rows() == point.size(), "expected a row of basis per parameter");
  return self.run(
      arrays, point, modes, basis.cols(), thread_count, [&](const auto& rule, auto& context) {
        return compute_marginal_information(self.model, rule, point, modes, basis, context);
      });
}

// Also returns the modes at `point`.
auto approximate_information(const PyMixedModel& self, const Vector& point, const Vector& start,
                             const Matrix& basis, int thread_count) {
  check_argument(basis.rows() == point.size(), "expected a row of basis per parameter");
  return self.run_at_modes(point, start, thread_count, [&](auto& modes, auto& context) {
    return std::pair(compute_average_information(modes, basis, context), modes.modes());
  });
}

auto summarize_effects(const PyMixedModel& self, const Vector& point, const Vector& start,
                       int thread_count) {
  auto summary = self.run_at_modes(point, start, thread_count, [](auto& modes, auto& context) {
    return modes.summarize(context);
  });
  return std::pair(std::move(summary.terms), std::move(summary.row_variances));
}

// A column for the mean probability, and one for each of `order` derivatives by the mean.
Matrix compute_mixture_moments(const kernels::Link& link, const Vector& means, const Vector& sds,
                               Index order, int thread_count) {
  const Index size = means.size();
  check_argument(sds.size() == size && order >= 0 && order <= 2,
                 "expected an sd per mean, and an order from 0 to 2");
  constexpr double row_cost = 1000;
  Matrix moments(size, order + 1);
  run_interruptible(thread_count, row_cost * static_cast<double>(size), [&](auto& context) {
    map_blocks(kernels::pad_count(size), row_cost, context, [&](RowRange rows, Scratch<double>&) {
      const auto get_output = [&](Index k) {
        return k > order ? nullptr : &moments(rows.first, k);
      };
      integrate_inverse_link(link, means.data() + rows.first, sds.data() + rows.first,
                             std::min(rows.count, size - rows.first),
                             {.probability = get_output(0),
                              .slope = get_output(1),
                              .second_derivative = get_output(2)});
    });
  });
  return moments;
}

}  // namespace

void bind_mixed(py::module_& module) {
  module.attr("MAX_CROSSED_EFFECTS") = FillPattern::max_dense_size;
  py::class_<PyMixedModel>(module, "MixedModel")
      .def_static("make_binomial", make_binomial_mixed)
      .def_static("make_cumulative", make_cumulative_mixed)
      .def("maximize", maximize_mixed)
      .def("compute_information", compute_mixed_information)
      .def("approximate_information", approximate_information)
      .def("summarize_effects", summarize_effects);
  module.def("compute_mixture_moments", compute_mixture_moments);
}

}  // namespace logitcore::bindings
