// Entry points that only the tests use.

#include "bindings/py_likelihood.hpp"
#include "bindings/register.hpp"
#include "diagnostics/chains.hpp"
#include "diagnostics/psis.hpp"
#include "mcmc/polya_gamma.hpp"

namespace logitcore::bindings {
namespace {

// Returns a column per step: the values at centre + step and centre - step, and the error bound.
std::optional<Matrix> estimate_taylor_terms(const PyLikelihood& wrapper, const Vector& centre,
                                            MatrixView steps) {
  wrapper.check_parameter_count(centre.size());
  wrapper.check_parameter_count(steps.rows());
  ExecutionContext context(1);
  const auto approximation = wrapper.likelihood.make_taylor_approximation(centre, context);
  if (!approximation) return std::nullopt;
  std::vector<TaylorApproximation::Estimate> estimates(steps.cols());
  Workspace workspace;
  approximation->estimate(steps.colwise() + centre, estimates, workspace, context);
  Matrix table(3, steps.cols());
  for (Index i = 0; i < steps.cols(); ++i)
    table.col(i) << estimates[i].value, estimates[i].reflected_value, estimates[i].error;
  return table;
}

// One row's bound on its third derivative at `eta`, and the b of its Taylor series.
std::pair<double, double> compute_row_bounds(const Link& link, double successes, double failures,
                                             double eta) {
  constexpr Index count = kernels::row_multiple;
  const Buffer<double> all_successes(count, successes), all_failures(count, failures),
      etas(count, eta);
  const kernels::BinomialCounts<double> counts{.successes = all_successes.data(),
                                               .failures = all_failures.data(),
                                               .row_count = count,
                                               .is_binary = false};
  Buffer<double> bounds(count);
  Buffer<float> series(kernels::series_length * count);
  check_argument(link.bound_third_derivative != nullptr && link.expand_rows != nullptr,
                 "the link has no bounds");
  link.bound_third_derivative(counts, etas.data(), etas.data(), bounds.data());
  return {bounds[0], link.expand_rows(counts, etas.data(), series.data()) / count};
}

Vector draw_polya_gamma(const Vector& shape, const Vector& tilt, std::uint64_t seed) {
  check_argument(shape.size() == tilt.size() && tilt.allFinite(),
                 "expected one finite tilt per shape");
  Vector values(shape.size());
  Random random(seed, 0);
  PolyaGamma().draw(std::span(shape.data(), shape.size()), tilt.data(), values.data(), random,
                    ExecutionContext(1));
  return values;
}

// Rows of uniform, normal, exponential and gamma draws.
Matrix draw_random_values(Index count, double shape, std::uint64_t seed) {
  Matrix values(4, count);
  Random random(seed, 0);
  for (auto column : values.colwise()) {
    column << random.draw_uniform(), random.draw_normal(), random.draw_exponential(),
        random.draw_gamma(shape);
  }
  return values;
}

// Runs `Psis` without a model. `values` has shape (row, draw).
Matrix compute_psis_loo(const Matrix& values, bool are_logs, double relative_efficiency) {
  check_argument(values.cols() > 0 && relative_efficiency > 0,
                 "expected at least one draw and relative_efficiency > 0");
  Matrix table = Matrix::Constant(3, values.rows(), undefined);
  Psis psis(values.cols(), relative_efficiency);
  for (Index i = 0; i < values.rows(); ++i) {
    const std::vector<double> row(values.row(i).begin(), values.row(i).end());
    if (const auto loo = are_logs ? psis.from_log_likelihood(row) : psis.from_likelihood(row))
      table.col(i) << loo->elpd_loo, loo->lpd, loo->pareto_k;
  }
  return table;
}

}  // namespace

void bind_testing(py::module_& module) {
  module.def("estimate_taylor_terms", estimate_taylor_terms);
  module.def("compute_row_bounds", compute_row_bounds);
  module.def("draw_polya_gamma", draw_polya_gamma);
  module.def("draw_random_values", draw_random_values);
  module.def("psis_loo", compute_psis_loo);
}

}  // namespace logitcore::bindings
