// The factorised information, and the covariance that it implies.
#include <algorithm>
#include <optional>
#include <utility>

#include "bindings/py_likelihood.hpp"
#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "density/bordered_information.hpp"
#include "linalg/bordered_cholesky.hpp"
#include "priors/quadratic_penalty.hpp"

namespace logitcore::bindings {
namespace {

BorderedCholesky factorize_dense(Matrix matrix) {
  check_argument(matrix.rows() == matrix.cols(), "expected a square matrix");
  return run_interruptible(1, estimate_cholesky_cost(matrix.rows()), [&](auto& context) {
    return BorderedCholesky({.corner = std::move(matrix)}, context);
  });
}

double estimate_inverse_cost(const BorderedCholesky& self) {
  return static_cast<double>(self.size()) * static_cast<double>(self.dense_size()) *
         static_cast<double>(self.dense_size()) / 6;
}

Matrix compute_dense_inverse_factor(const BorderedCholesky& self) {
  return run_interruptible(1, estimate_inverse_cost(self),
                           [&](auto& context) { return self.compute_inverse_factor(context); });
}

std::pair<Matrix, std::optional<Vector>> compute_covariance_parts(const BorderedCholesky& self,
                                                                  int thread_count) {
  CovarianceFactor factor =
      run_interruptible(thread_count, estimate_inverse_cost(self),
                        [&](auto& context) { return self.compute_covariance_factor(context); });
  if (factor.independent_sds.size() == 0) return {std::move(factor.shared), std::nullopt};
  return {std::move(factor.shared), std::move(factor.independent_sds)};
}

// The variance of each row's linear predictor under independent coefficients.
Vector compute_independent_variances(const PyDesign& wrapper, const Vector& sds, int thread_count) {
  const DesignMatrix& design = wrapper.design;
  check_argument(sds.size() == design.column_count(), "expected one value of sds per column");
  Vector variances = Vector::Zero(design.row_count());
  const auto fill_rows = [&](RowRange rows, Scratch<double>&) {
    const SparseMatrix entries = design.copy_to_sparse(rows);
    for (Index i = 0; i < rows.count; ++i) {
      entries.for_each_in_row(
          i, [&](Index j, double x) { variances[rows.first + i] += x * sds[j] * x * sds[j]; });
    }
  };
  const double cost = 64 * design.entry_count();
  run_interruptible(thread_count, cost, [&](ExecutionContext& context) {
    const auto row_count = static_cast<double>(std::max<Index>(1, design.row_count()));
    map_blocks(design.row_count(), cost / row_count, context, fill_rows);
  });
  return variances.head(wrapper.row_count);
}

// `penalty` may be null.
bool can_eliminate(const PyLikelihood& wrapper, const QuadraticPenalty* penalty) {
  if (penalty != nullptr) wrapper.check_parameter_count(penalty->parameter_count());
  const auto parameters = wrapper.likelihood.exclusive_parameters();
  return !parameters.empty() && (penalty == nullptr || penalty->supports_elimination(parameters));
}

// The expected information plus the penalty's precision. Where cumulative probabilities cross, the
// expected information is undefined, and the observed one replaces it.
BorderedCholesky factorize_expected_information(const PyLikelihood& wrapper,
                                                const QuadraticPenalty* penalty,
                                                const Vector& theta, int thread_count) {
  wrapper.check_parameter_count(theta.size());
  const GlmLikelihood& likelihood = wrapper.likelihood;
  const bool eliminates = can_eliminate(wrapper, penalty);
  return run_interruptible(thread_count, wrapper.estimate_information_cost(), [&](auto& context) {
    const auto compute = [&](Information kind) -> BorderedMatrix {
      if (!eliminates)
        return {.corner = likelihood.differentiate(theta, kind, context).information};
      return BorderedInformation(likelihood).differentiate(theta, kind, context).information;
    };
    BorderedMatrix information = compute(Information::expected);
    if (information.has_nan()) information = compute(Information::observed);
    if (penalty != nullptr) penalty->add_precision(theta, information, context);
    return BorderedCholesky(std::move(information), context);
  });
}

// The size of the penalised information's dense part, and the cost in gradients of computing and
// factorising the information.
std::pair<Index, double> estimate_factorization(const PyLikelihood& wrapper,
                                                const QuadraticPenalty& penalty) {
  const GlmLikelihood& likelihood = wrapper.likelihood;
  const bool eliminates = can_eliminate(wrapper, &penalty);
  const Index dense_size = likelihood.parameter_count() -
                           (eliminates ? std::ssize(likelihood.exclusive_parameters()) : 0);
  const double cost =
      eliminates ? estimate_elimination_cost(likelihood) : estimate_cholesky_cost(dense_size);
  return {dense_size,
          (likelihood.estimate_gram_cost() + cost) / likelihood.estimate_gradient_cost()};
}

}  // namespace

void bind_information(pybind11::module_& module) {
  pybind11::class_<BorderedCholesky>(module, "Cholesky")
      .def(pybind11::init(&factorize_dense))
      .def_property_readonly("size", &BorderedCholesky::size)
      .def_property_readonly("dense_size", &BorderedCholesky::dense_size)
      .def_property_readonly("min_pivot", &BorderedCholesky::min_pivot)
      .def_property_readonly("is_singular", &BorderedCholesky::is_singular)
      .def("matrix", &BorderedCholesky::matrix)
      .def("compute_inverse_factor", compute_dense_inverse_factor)
      .def("compute_covariance_factor", compute_covariance_parts);
  module.def("compute_independent_variances", compute_independent_variances);
  module.def("factorize_information", factorize_expected_information);
  module.def("estimate_factorization", estimate_factorization);
}

}  // namespace logitcore::bindings
