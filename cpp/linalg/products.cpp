#include "linalg/products.hpp"

#include <algorithm>
#include <array>

#include "base/aligned.hpp"
#include "base/parallel.hpp"
#include "kernels/access.hpp"

namespace logitcore {
namespace {

// A panel of `left` stays in the second-level cache while the rows of `right` are read.
constexpr Index panel_height = 96;
constexpr Index panel_depth = 256;
constexpr Index task_width = 384;

// Adds the product over at most `panel_depth` columns to at most `task_width` columns of `out`.
void add_panel_products(double scale, MatrixView left, MatrixView right, Eigen::Ref<Matrix> out,
                        Entries entries, Scratch<double>& scratch) {
  const Index depth = left.cols();
  const Index max_height = std::min(panel_height, kernels::pad_count(left.rows()));
  double* panel_data = scratch.reserve(max_height * (depth + right.rows()) + right.size());
  Eigen::Map<Matrix> panel(panel_data, max_height, depth);
  Eigen::Map<Matrix> products(panel.data() + panel.size(), max_height, right.rows());
  Eigen::Map<Matrix> coefficients(products.data() + products.size(), depth, right.rows());
  coefficients = scale * right.transpose();
  std::array<const double*, panel_depth> columns{};
  for (Index j = 0; j < depth; ++j) columns[j] = panel.col(j).data();

  for (Index first = 0; first < left.rows(); first += panel_height) {
    const Index height = std::min(panel_height, left.rows() - first);
    const Index padded_height = kernels::pad_count(height);
    const Index width =
        entries == Entries::lower ? std::min(right.rows(), first + height) : right.rows();
    panel.topRows(height) = left.middleRows(first, height);
    panel.middleRows(height, padded_height - height).setZero();
    kernels::get_linear_kernels<double>().multiply(
        {.data = columns.data(), .count = depth, .first_row = 0, .row_count = padded_height},
        {.data = coefficients.data(), .count = width, .stride = depth}, nullptr,
        {.data = products.data(), .count = width, .stride = max_height});
    out.block(first, 0, height, width) += products.topLeftCorner(height, width);
  }
}

}  // namespace

void add_product(double scale, MatrixView left, MatrixView right, Eigen::Ref<Matrix> out,
                 Entries entries, ExecutionContext& context) {
  parallel_for(context, (out.cols() + task_width - 1) / task_width, [&](Index task) {
    const Index first_column = task * task_width;
    const Index width = std::min(task_width, out.cols() - first_column);
    const Index first_row = entries == Entries::lower ? first_column : 0;
    const Index height = out.rows() - first_row;
    Scratch<double> scratch;
    for (Index first = 0; first < left.cols(); first += panel_depth) {
      context.throw_if_cancelled();
      const Index depth = std::min(panel_depth, left.cols() - first);
      add_panel_products(scale, left.block(first_row, first, height, depth),
                         right.block(first_column, first, width, depth),
                         out.block(first_row, first_column, height, width), entries, scratch);
    }
  });
}

}  // namespace logitcore
