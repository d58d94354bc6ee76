// Products with a design, and its standardisation.
#include <utility>
#include <vector>

#include "base/parallel.hpp"
#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "design/standardize_block.hpp"

namespace logitcore::bindings {
namespace {

// The fields of `BlockColumnScale`, a row each.
Matrix tabulate_scales(std::span<const BlockColumnScale> scales) {
  Matrix table(6, scales.size());
  for (Index j = 0; j < table.cols(); ++j) {
    const auto [shift, scale, max_abs, inlier_max_abs, is_two_valued] = scales[j].scale;
    table.col(j) << shift, scale, max_abs, inlier_max_abs, is_two_valued ? 1 : 0,
        scales[j].is_shifted ? 1 : 0;
  }
  return table;
}

Matrix standardize_columns(Eigen::Ref<Matrix> columns, Index row_count,
                           const std::optional<Vector>& weights, bool centre, int thread_count,
                           const std::optional<Vector>& gap_factors) {
  check_argument(
      row_count > 0 && row_count <= columns.rows() && (!weights || weights->size() == row_count),
      "expected one weight per row");
  check_argument(!gap_factors || gap_factors->size() == columns.cols(),
                 "expected one gap factor per column");
  std::vector<BlockColumnScale> scales(columns.cols());
  const auto fill_column = [&](Index j) {
    scales[j] = {.scale = standardize(columns.col(j).head(row_count), get_data_or_null(weights),
                                      centre, gap_factors ? (*gap_factors)[j] : 0),
                 .is_shifted = true};
  };
  run_interruptible(thread_count, 16 * static_cast<double>(columns.size()),
                    [&](auto& context) { parallel_for(context, columns.cols(), fill_column); });
  return tabulate_scales(scales);
}

// Standardises a design without dense columns. `anchors` are column indices in `anchor_design`.
std::pair<PyDesign, Matrix> standardize_blocks(const PyDesign& self, const Vector& gap_factors,
                                               const Array<Index>& anchors,
                                               const PyDesign& anchor_design,
                                               const std::optional<Vector>& weights, bool centre) {
  const Index column_count = self.design.column_count();
  check_argument(column_count > 0 && self.design.dense_column_count() == 0 &&
                     gap_factors.size() == column_count && anchors.size() == column_count,
                 "expected blocks, with one gap factor and one anchor per column");
  check_argument(self.row_count > 0 && anchor_design.row_count == self.row_count &&
                     (!weights || weights->size() == self.row_count),
                 "expected one weight per row");
  std::vector<ColumnRequest> requests;
  for (Index j = 0; j < column_count; ++j) {
    check_argument(anchors.at(j) < anchor_design.design.column_count(), "anchor out of range");
    requests.push_back({.gap_factor = gap_factors[j], .anchor = anchors.at(j)});
  }
  std::vector<DesignMatrix> parts = self.design.split();
  std::vector<BlockColumnScale> scales;
  run_interruptible(1, 100 * self.entry_count(), [&](const ExecutionContext& context) {
    for (DesignMatrix& part : parts) {
      BlockPointer block = standardize_block(
          *part.get_single_block(), std::span(requests).subspan(scales.size()),
          anchor_design.design, get_data_or_null(weights), centre, scales, context);
      if (block) part = DesignMatrix(std::move(block));
    }
  });
  return {{.design = DesignMatrix::concatenate(parts), .row_count = self.row_count},
          tabulate_scales(scales)};
}

// Runs fill(out, context) on a padded vector and returns its unpadded rows.
py::object compute_per_row(const PyDesign& self, int thread_count, double operation_count,
                           const auto& fill) {
  auto out = allocate_columns(self.design.row_count(), 1);
  double* values = out.mutable_data();
  run_interruptible(thread_count, operation_count,
                    [&](ExecutionContext& context) { fill(values, context); });
  return out[py::make_tuple(py::slice(0, self.row_count, 1), 0)];
}

// Returns a padded column per column of `coefficients`.
py::array_t<double> multiply(const PyDesign& self, const Matrix& coefficients, int thread_count) {
  const DesignMatrix& design = self.design;
  check_argument(coefficients.rows() == design.column_count(),
                 "expected one coefficient per column");
  auto products = allocate_columns(design.row_count(), coefficients.cols());
  const Vectors<double> out{
      .data = products.mutable_data(), .count = coefficients.cols(), .stride = design.row_count()};
  const double cost = 8 * self.entry_count() * static_cast<double>(out.count);
  run_interruptible(thread_count, cost, [&](ExecutionContext& context) {
    map_blocks(design.row_count(), cost / static_cast<double>(design.row_count()), context,
               [&](RowRange rows, auto&) {
                 design.multiply(rows, view_vectors(coefficients), nullptr,
                                 skip_elements(out, rows.first));
               });
  });
  return products;
}

py::object multiply_magnitudes(const PyDesign& self, const Vector& theta, int thread_count) {
  check_argument(theta.size() == self.design.column_count(), "expected one coefficient per column");
  return compute_per_row(self, thread_count, 16 * self.entry_count(), [&](auto out, auto& context) {
    self.design.multiply_magnitudes(theta, out, context);
  });
}

py::object compute_row_quadratic_forms(const PyDesign& self, const Matrix& covariance_factor,
                                       int thread_count) {
  check_argument(covariance_factor.rows() == self.design.column_count(),
                 "expected one row of covariance_factor per column");
  const double cost = self.entry_count() * static_cast<double>(covariance_factor.cols());
  return compute_per_row(self, thread_count, cost, [&](auto out, auto& context) {
    self.design.compute_row_quadratic_forms(covariance_factor, out, context);
  });
}

Matrix transpose_multiply(const PyDesign& self, MatrixView vectors, int thread_count) {
  check_argument(vectors.rows() == self.row_count, "expected one value per row");
  const DesignMatrix& design = self.design;
  const Index height = design.column_count(), count = vectors.cols();
  const auto add_block = [&](RowRange rows, Scratch<double>& scratch, double* sums) {
    auto padded = Matrix::Map(scratch.reserve(rows.count * count), rows.count, count);
    const Index stored_count = std::min(rows.count, self.row_count - rows.first);
    padded.topRows(stored_count) = vectors.middleRows(rows.first, stored_count);
    padded.bottomRows(rows.count - stored_count).setZero();
    design.add_transpose_product(rows, view_vectors(padded),
                                 {.data = sums, .count = count, .stride = height});
  };
  const double cost = 8 * self.entry_count() * static_cast<double>(count);
  return run_interruptible(thread_count, cost, [&](ExecutionContext& context) -> Matrix {
    return sum_over_blocks(kernels::pad_count(self.row_count),
                           cost / static_cast<double>(design.row_count()), height * count, context,
                           add_block)
        .reshaped(height, count);
  });
}

Matrix compute_gram(const PyDesign& self, const Vector& weights, int thread_count) {
  const auto padded = self.pad(weights);
  return run_interruptible(
      thread_count, 2 * self.design.estimate_gram_cost(),
      [&](ExecutionContext& context) { return self.design.compute_gram(padded.data(), context); });
}

}  // namespace

void bind_design_products(py::module_& module, py::class_<PyDesign>& design) {
  module.def("standardize", standardize_columns, py::arg(), py::arg(), py::arg(), py::arg(),
             py::arg(), py::arg("gap_factors") = py::none());
  design.def("standardize_blocks", standardize_blocks)
      .def("multiply", multiply)
      .def("multiply_magnitudes", multiply_magnitudes)
      .def("compute_row_variances", compute_row_quadratic_forms)
      .def("transpose_multiply", transpose_multiply)
      .def("compute_gram", compute_gram);
}

}  // namespace logitcore::bindings
