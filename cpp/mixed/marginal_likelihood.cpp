#include "mixed/marginal_likelihood.hpp"

#include <array>
#include <cmath>
#include <utility>

#include "base/parallel.hpp"
#include "linalg/products.hpp"

namespace logitcore {
namespace {

using ArrayView = Eigen::Map<const Eigen::ArrayXd>;

}  // namespace

MarginalLikelihood::MarginalLikelihood(const MixedModel& model, const QuadratureRule& rule)
    : model_(model),
      rule_(rule),
      modes_(model),
      row_terms_(model.fixed.row_count(), 3),
      products_(model.random.covariate_count() * block_rows) {}

MarginalEvaluation MarginalLikelihood::evaluate(Vector point, const Vector& initial_modes,
                                                ExecutionContext& context) {
  MarginalEvaluation result;
  result.point = std::move(point);
  result.modes = initial_modes;
  if (!modes_.find(result.point, initial_modes, context)) return result;
  const SparseCholesky& information = modes_.information();
  double value = modes_.value() - information.compute_log_determinant() / 2;
  Vector inverse = information.compute_selected_inverse(context);
  std::optional<QuadratureSums> sums;
  if (rule_.nodes.size() > 1) {
    sums = integrate_effects(modes_, inverse.cwiseSqrt(), rule_, context);
    value += sums->log_correction;
    inverse.array() *= sums->by_log_sd.array();
  }
  Vector slopes = sum_determinant_slopes(inverse, context);
  if (sums) {
    slopes += sums->by_mode;
  } else {  // Correct for the error of the modes, which large counts amplify.
    value += (slopes + modes_.gradient() / 2).dot(modes_.remaining_step());
    slopes += modes_.gradient();
  }
  result.gradient = compute_gradient(inverse, information.solve(std::move(slopes)), sums, context);
  result.modes = modes_.modes() + modes_.remaining_step();
  if (std::isfinite(value) && result.gradient.allFinite()) result.value = value;
  return result;
}

Vector MarginalLikelihood::sum_determinant_slopes(const Vector& inverse,
                                                  ExecutionContext& context) {
  Vector sums = Vector::Zero(model_.random.effect_count());
  alignas(cache_line_bytes) std::array<double, block_rows> eta;
  for_each_block(model_.fixed.all_rows(), context, [&](RowRange rows) {
    const double* loadings = modes_.compute_loadings(rows);
    auto slopes = row_terms_.col(2).segment(rows.first, rows.count).array();
    model_.outcomes->compute_terms(modes_.predict(rows, loadings, modes_.modes(), eta.data()),
                                   {.value = nullptr,
                                    .score = &row_terms_(rows.first, 0),
                                    .weight = &row_terms_(rows.first, 1),
                                    .weight_slope = slopes.data()});
    slopes *=
        -0.5 * model_.random.compute_leverages(rows, loadings, inverse.data(), products_.data());
    model_.random.add_transpose_product(rows, loadings, slopes.data(), sums.data());
  });
  return sums;
}

Vector MarginalLikelihood::compute_gradient(const Vector& inverse, const Vector& response,
                                            const std::optional<QuadratureSums>& sums,
                                            ExecutionContext& context) {
  const RandomDesign& design = model_.random;
  const double direct_share = sums ? 0 : 1;  // Quadrature has already summed these terms.
  const Vector& modes = modes_.modes();
  Vector gradient = Vector::Zero(model_.parameter_count());
  if (sums) gradient.tail(sums->gradient.size()) = sums->gradient;
  for_each_block(model_.fixed.all_rows(), context, [&](RowRange rows) {
    const auto view_terms = [&](Index column) {
      return ArrayView(&row_terms_(rows.first, column), rows.count);
    };
    const ArrayView scores = view_terms(0), weights = view_terms(1);
    const double* loadings = modes_.compute_loadings(rows);
    BlockArray shifts = BlockArray::Zero(rows.count);
    design.add_product(rows, loadings, response.data(), shifts.data());
    BlockArray by_eta = direct_share * scores + view_terms(2) - weights * shifts;

    if (model_.outcomes->threshold_count() > 0) {
      BlockArray eta(rows.count);
      const BlockArray shares = BlockArray::Constant(rows.count, direct_share);
      const BlockArray by_weight =
          -0.5 * design.compute_leverages(rows, loadings, inverse.data(), products_.data());
      model_.outcomes->add_threshold_gradient(
          modes_.predict(rows, loadings, modes, eta.data()),
          {.value = shares.data(), .score = shifts.data(), .weight = by_weight.data()},
          &gradient[model_.first_threshold()]);
    }

    design.multiply_rows(rows, loadings, inverse.data(), products_.data());
    for (Index a = 0; a < design.covariate_count(); ++a) {
      const std::int32_t* effects = design.effects(a, rows);
      double* by_loading = &products_[a * rows.count];
      for (Index i = 0; i < rows.count; ++i) {
        by_loading[i] = by_eta[i] * modes[effects[i]] + scores[i] * response[effects[i]] -
                        weights[i] * by_loading[i];
      }
    }
    design.add_factor_gradient(rows, products_.data(), &gradient[model_.first_factor_entry()]);

    if (sums) by_eta += sums->mean_scores.segment(rows.first, rows.count).array();
    model_.fixed.add_transpose_product(rows, kernels::view_vector<const double>(by_eta.data()),
                                       kernels::view_vector(gradient.data()));
  });
  return gradient;
}

Matrix compute_marginal_information(const MixedModel& model, const QuadratureRule& rule,
                                    const Vector& point, const Vector& modes, const Matrix& basis,
                                    ExecutionContext& context) {
  constexpr double step = 1e-5;
  const Index size = basis.cols();
  Matrix gradients = Matrix::Constant(point.size(), size + 1, NAN);  // The last is at `point`.
  const Index task_count = std::min<Index>(get_available_thread_count(context), size + 1);
  parallel_for(context, task_count, [&](Index task) {
    MarginalLikelihood likelihood(model, rule);
    for (Index j = task; j <= size; j += task_count) {
      const auto shifted = likelihood.evaluate(
          j < size ? Vector(point + step * basis.col(j)) : point, modes, context);
      if (std::isfinite(shifted.value)) gradients.col(j) = shifted.gradient;
    }
  });
  const Matrix changes = gradients.leftCols(size).colwise() - gradients.col(size);
  Matrix information = Matrix::Zero(size, size);
  add_product(-0.5 / step, Matrix(basis.transpose()), Matrix(changes.transpose()), information,
              Entries::all, context);
  return information + information.transpose();
}

}  // namespace logitcore
