// Multinomial and ordinal models.
#include <pybind11/native_enum.h>

#include <utility>
#include <vector>

#include "bindings/py_likelihood.hpp"
#include "bindings/register.hpp"
#include "families/polytomous.hpp"

namespace logitcore::bindings {
namespace {

PolytomousModel make_model(Logits logits, const Link& link, Index level_count, bool parallel) {
  check_argument(level_count >= 2 && level_count <= kernels::max_levels,
                 "level_count must be between 2 and MAX_LEVELS");
  return {.logits = logits, .link = &link, .level_count = level_count, .parallel = parallel};
}

// The columns, padded to `height` and concatenated.
Buffer<double> pad_columns(const std::optional<Matrix>& values, Index height) {
  if (!values) return {};
  Buffer<double> padded(height * values->cols());
  Eigen::Map<Matrix>(padded.data(), height, values->cols()).topRows(values->rows()) = *values;
  return padded;
}

void check_signs(const std::optional<Matrix>& infinite_logit_signs, Index row_count,
                 const PolytomousModel& model) {
  check_argument(!infinite_logit_signs || (infinite_logit_signs->rows() == row_count &&
                                           infinite_logit_signs->cols() == model.level_count),
                 "expected one infinite-logit sign per row and level");
}

// `columns` lists, for each predictor, the design's columns that it uses.
PyLikelihood make_likelihood(const PolytomousModel& model, const PyDesign& design,
                             const std::vector<std::vector<Index>>& columns, Vector column_max_abs,
                             const std::optional<Vector>& offset, const Vector& observed,
                             const Vector& weights,
                             const std::optional<Matrix>& infinite_logit_signs) {
  check_argument(std::ssize(columns) == model.predictor_count(),
                 "expected columns for each predictor");
  check_signs(infinite_logit_signs, design.row_count, model);
  std::vector<DesignMatrix> designs;
  for (const auto& indices : columns) {
    check_indices(indices, design.design.column_count(), "column index out of range");
    designs.push_back(design.design.select_columns(indices));
  }
  auto family =
      std::make_shared<Polytomous>(model, design.pad(observed), design.pad(weights),
                                   pad_columns(infinite_logit_signs, design.design.row_count()));
  return PyLikelihood::create(design, std::move(family), std::move(designs),
                              std::move(column_max_abs), offset);
}

// Calls fill(logits, first row, out) on blocks of `eta`, which has a column per predictor.
Matrix apply_by_block(const PolytomousModel& model, MatrixView eta,
                      const std::optional<Matrix>& infinite_logit_signs, Index output_count,
                      const auto& fill) {
  check_argument(eta.cols() == model.predictor_count(), "expected one column per predictor");
  check_signs(infinite_logit_signs, eta.rows(), model);
  const py::gil_scoped_release release;
  Matrix result(eta.rows(), output_count);
  Matrix input = Matrix::Zero(std::min(block_rows, kernels::pad_count(eta.rows())), eta.cols());
  Matrix signs = Matrix::Zero(input.rows(), model.level_count);
  Matrix out(input.rows(), output_count);
  for (Index first = 0; first < eta.rows(); first += block_rows) {
    const Index count = std::min(block_rows, eta.rows() - first);
    input.topRows(count) = eta.middleRows(first, count);
    if (infinite_logit_signs) signs.topRows(count) = infinite_logit_signs->middleRows(first, count);
    fill(model.view_logits<double>(input.data(), input.rows(),
                                   infinite_logit_signs ? signs.data() : nullptr, input.rows()),
         first, out.data());
    result.middleRows(first, count) = out.topRows(count);
  }
  return result;
}

Matrix compute_probabilities(const PolytomousModel& model, MatrixView eta,
                             const std::optional<Matrix>& infinite_logit_signs) {
  return apply_by_block(
      model, eta, infinite_logit_signs, model.level_count,
      [&](auto logits, Index, double* out) { model.get_kernels().probabilities(logits, out); });
}

Matrix compute_probability_slopes(const PolytomousModel& model, MatrixView eta,
                                  const std::optional<Matrix>& infinite_logit_signs, Index level) {
  check_argument(level >= 0 && level < model.level_count, "level index out of range");
  const auto fill = [&](auto logits, Index, double* out) {
    model.get_kernels().probability_slopes(logits, level, out);
  };
  return apply_by_block(model, eta, infinite_logit_signs, eta.cols(), fill);
}

Matrix compute_scores(const PolytomousModel& model, MatrixView eta,
                      const std::optional<Matrix>& infinite_logit_signs, const Vector& observed) {
  check_argument(observed.size() == eta.rows(), "expected one outcome per row");
  const auto padded = pad_columns(observed, eta.rows() + block_rows);
  const Buffer<double> ones(block_rows, 1);
  const auto fill = [&](auto logits, Index first, double* out) {
    model.get_kernels().differentiate(logits, {.observed = &padded[first], .weights = ones.data()},
                                      Information::observed, out, nullptr);
  };
  return apply_by_block(model, eta, infinite_logit_signs, eta.cols(), fill);
}

}  // namespace

void bind_polytomous(const py::module_& module) {
  module.attr("MAX_LEVELS") = kernels::max_levels;
  py::native_enum<Logits>(module, "Logits", "enum.Enum")
      .value("multinomial", Logits::multinomial)
      .value("adjacent", Logits::adjacent)
      .value("cumulative", Logits::cumulative)
      .finalize();
  py::class_<PolytomousModel>(module, "PolytomousModel")
      .def(py::init(&make_model))
      .def("make_likelihood", make_likelihood)
      .def("compute_probabilities", compute_probabilities)
      .def("compute_scores", compute_scores)
      .def("compute_jacobian", compute_probability_slopes);
}

}  // namespace logitcore::bindings
