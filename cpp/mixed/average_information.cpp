#include "mixed/average_information.hpp"

#include "linalg/products.hpp"

namespace logitcore {

Matrix compute_average_information(ConditionalModes& modes, const Matrix& basis,
                                   ExecutionContext& context) {
  const MixedModel& model = modes.model();
  const RandomDesign& design = model.random;
  const Index size = basis.cols();
  Matrix gram = Matrix::Zero(size, size), cross = Matrix::Zero(design.effect_count(), size);
  Buffer<double> changes(size * block_rows), slopes(design.covariate_count() * block_rows);
  for_each_block(model.fixed.all_rows(), context, [&](RowRange rows) {
    const double* loadings = modes.compute_loadings(rows);
    BlockArray eta(rows.count), weights(rows.count), values(rows.count);
    model.outcomes->differentiate(modes.predict(rows, loadings, modes.modes(), eta.data()),
                                  values.data(), weights.data());
    model.fixed.multiply(rows, view_vectors(basis), nullptr,
                         {.data = changes.data(), .count = size, .stride = rows.count});
    for (Index j = 0; j < size; ++j) {
      double* change = &changes[j * rows.count];
      if (const auto entries = basis.col(j).tail(design.factor_entry_count()); !entries.isZero(0)) {
        design.compute_loadings(rows, entries.data(), slopes.data());
        design.add_product(rows, slopes.data(), modes.modes().data(), change);
      }
      values = weights * Eigen::ArrayXd::Map(change, rows.count);
      design.add_transpose_product(rows, loadings, values.data(), cross.col(j).data());
    }
    const DesignMatrix block({.data = changes.data(), .count = size, .stride = rows.count},
                             rows.count);
    block.add_gram(block.all_rows(), block, weights.data(), gram.data(), size);
  });
  Matrix solved(size, cross.rows());
  for (Index j = 0; j < size; ++j) solved.row(j) = modes.information().solve(cross.col(j));
  add_product(-1, Matrix(cross.transpose()), solved, gram, Entries::lower, context);
  return gram.selfadjointView<Eigen::Lower>();
}

}  // namespace logitcore
