// Conditional logistic regression.
#include <tuple>

#include "bindings/py_conditional_likelihood.hpp"
#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "predictive/set_loo.hpp"

namespace logitcore::bindings {
namespace {

std::span<const Index> check_set_offsets(const Array<Index>& array, Index row_count) {
  const std::span<const Index> offsets = view_array(array);
  check_argument(!offsets.empty() && offsets.front() == 0 && offsets.back() == row_count &&
                     std::ranges::adjacent_find(offsets, std::greater_equal()) == offsets.end(),
                 "set offsets must ascend from 0 to the row count");
  return offsets;
}

PyConditionalLikelihood make_conditional(const PyLikelihood& rows, const Array<Index>& offsets) {
  const auto checked = check_set_offsets(offsets, rows.design.row_count);
  return {rows, std::make_shared<std::vector<Index>>(checked.begin(), checked.end())};
}

// Overwrites the rows before the padding. Each set's reference row is the one nearest to 0, so that
// an outlier stays in its own row. Returns each column's largest magnitude, and its weighted sum of
// squares around the sets' means.
std::pair<Vector, Vector> difference_within_sets(Eigen::Ref<Matrix> padded,
                                                 const Array<Index>& set_offsets,
                                                 VectorView weights) {
  check_argument(weights.size() <= padded.rows(), "expected one weight per row");
  auto columns = padded.topRows(weights.size());
  const auto offsets = check_set_offsets(set_offsets, columns.rows());
  Vector priorities = Vector::Zero(columns.rows());
  for (const auto column : columns.colwise()) priorities -= column.cwiseAbs();
  subtract_reference_rows(columns, offsets, priorities);
  Vector max_abs(columns.cols()), squares(columns.cols()), totals(columns.cols());
  for (Index j = 0; j < columns.cols(); ++j) {
    max_abs[j] = columns.col(j).lpNorm<Eigen::Infinity>();
    squares[j] = weights.dot(columns.col(j).cwiseAbs2());
  }
  for (std::size_t k = 0; k + 1 < offsets.size(); ++k) {
    double weight = 0;
    totals.setZero();
    for (Index i = offsets[k]; i < offsets[k + 1]; ++i) {
      totals += weights[i] * columns.row(i).transpose();
      weight += weights[i];
    }
    squares -= totals.cwiseAbs2() / weight;
  }
  return {std::move(max_abs), squares.cwiseMax(0)};
}

// Returns compute(likelihood, thetas, context).
auto run_at_points(const PyConditionalLikelihood& self, MatrixView thetas, int thread_count,
                   const auto& compute) {
  self.check_parameter_count(thetas.rows());
  check_argument(thetas.cols() > 0, "expected at least one point");
  const double cost = self.estimate_information_cost() * static_cast<double>(thetas.cols());
  return run_interruptible(thread_count, cost, [&](ExecutionContext& context) {
    return compute(self.likelihood, thetas, context);
  });
}

// The observed and the expected information are equal.
std::tuple<double, Vector, Matrix> differentiate_conditional(const PyConditionalLikelihood& self,
                                                             const Vector& theta,
                                                             Information /*information*/,
                                                             int thread_count) {
  Derivatives result =
      run_at_points(self, theta, thread_count, [&](const auto& likelihood, auto, auto& context) {
        return likelihood.differentiate(theta, DerivativeOrder::second, context);
      });
  return {result.value, std::move(result.gradient),
          result.information.selfadjointView<Eigen::Lower>()};
}

Vector compute_conditional_scores(const PyConditionalLikelihood& self, const Vector& theta,
                                  int thread_count) {
  return run_at_points(self, theta, thread_count,
                       [&](const auto& likelihood, auto, auto& context) {
                         return likelihood.compute_scores(theta, context);
                       })
      .head(self.unconditional.design.row_count);
}

Matrix run_set_loo(const PyConditionalLikelihood& self, MatrixView thetas, double efficiency,
                   int thread_count) {
  check_argument(efficiency > 0, "efficiency must be positive");
  return run_at_points(self, thetas, thread_count,
                       [&](const auto& likelihood, auto points, auto& context) {
                         return compute_set_loo(likelihood, points, efficiency, context);
                       });
}

}  // namespace

void bind_conditional(py::module_& module) {
  py::class_<PyConditionalLikelihood, PyDensity>(module, "ConditionalLikelihood")
      .def(py::init(&make_conditional))
      .def("differentiate", differentiate_conditional)
      .def("compute_scores", compute_conditional_scores)
      .def("compute_loo", run_set_loo)
      .def("compute_set_log_likelihoods",
           [](const PyConditionalLikelihood& self, MatrixView thetas, int thread_count) {
             return run_at_points(self, thetas, thread_count, compute_set_log_likelihoods);
           });
  module.def("difference_within_sets", difference_within_sets);
}

}  // namespace logitcore::bindings
