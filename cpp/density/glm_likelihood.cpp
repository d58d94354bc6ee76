#include "density/glm_likelihood.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "density/bordered_information.hpp"
#include "density/incremental_likelihood.hpp"
#include "linalg/cholesky.hpp"

namespace logitcore {

GlmLikelihood::GlmLikelihood(std::shared_ptr<const Family> family,
                             std::vector<DesignMatrix> designs, Vector column_max_abs,
                             const double* offset)
    : family_(std::move(family)),
      designs_(std::move(designs)),
      first_parameter_{0},
      column_max_abs_(std::move(column_max_abs)),
      offset_(offset) {
  for (const DesignMatrix& design : designs_) {
    std::vector<Index> columns = design.find_exclusive_columns();
    if (columns.size() > exclusive_parameters_.size()) {
      for (Index& column : columns) column += first_parameter_.back();
      exclusive_parameters_ = std::move(columns);
    }
    first_parameter_.push_back(first_parameter_.back() + design.column_count());
  }
}

double GlmLikelihood::entry_count() const {
  double count = 0;
  for (const DesignMatrix& design : designs_) count += design.entry_count();
  return count;
}

// A product with one vector is limited by memory, and the link costs as much as a few entries.
double GlmLikelihood::estimate_gradient_cost() const {
  return 8 * (entry_count() + 4 * static_cast<double>(row_count()));
}

// The product of two designs costs twice the geometric mean of their Gram matrices.
double GlmLikelihood::estimate_gram_cost() const {
  double root = 0;
  for (const DesignMatrix& design : designs_) root += std::sqrt(design.estimate_gram_cost());
  return root * root;
}

GlmLikelihood GlmLikelihood::select_parameters(std::span<const Index> parameters) const {
  std::vector<DesignMatrix> designs;
  designs.reserve(designs_.size());
  auto begin = parameters.begin();
  for (Index k = 0; k < std::ssize(designs_); ++k) {
    const auto end = std::lower_bound(begin, parameters.end(), first_parameter_[k + 1]);
    designs.push_back(designs_[k].select_columns({begin, end}, first_parameter_[k]));
    begin = end;
  }
  return {family_, std::move(designs), column_max_abs_(parameters), offset_};
}

Submodel GlmLikelihood::drop_zero_parameters(MatrixView thetas) const {
  std::vector<Index> nonzero_indices;
  nonzero_indices.reserve(parameter_count());
  Vector magnitude = Vector::Zero(parameter_count());
  for (Index i = 0; i < thetas.cols(); ++i) magnitude += thetas.col(i).cwiseAbs();
  for (Index j = 0; j < thetas.rows(); ++j) {
    if (magnitude[j] != 0) nonzero_indices.push_back(j);
  }
  return {.likelihood = select_parameters(nonzero_indices),
          .thetas = thetas(std::span(nonzero_indices), Eigen::all)};
}

Index GlmLikelihood::get_predictor_index(Index parameter) const {
  return std::ranges::upper_bound(first_parameter_, parameter) - first_parameter_.begin() - 1;
}

std::optional<Index> GlmLikelihood::find_weight_index(Index k, Index l) const {
  const auto [low, high] = std::minmax(k, l);
  if (!family_->has_cross_weights(high, low)) return std::nullopt;
  return high * (high + 1) / 2 + low;
}

const double* GlmLikelihood::view_column(Index parameter, Scratch<double>& scratch) const {
  const Index predictor = get_predictor_index(parameter);
  return designs_[predictor].view_column(parameter - first_parameter_[predictor], scratch);
}

RowDerivatives GlmLikelihood::differentiate_rows(VectorView theta, RowRange rows,
                                                 Information information, Scratch<double>& scratch,
                                                 DerivativeOrder order) const {
  const Index size = std::ssize(designs_) * rows.count;
  double* eta = scratch.reserve(size * (std::ssize(designs_) + 5) / 2);
  double* weights = order == DerivativeOrder::second ? eta + 2 * size : nullptr;
  predict(theta, rows, eta);
  return {.log_likelihood = family_->differentiate(rows, eta, information, eta + size, weights),
          .eta = eta,
          .scores = eta + size,
          .weights = weights};
}

// A row in which one term exceeds `saturated_predictor` has no weight left, so only relative
// changes in that term count. Otherwise an outlier would magnify the rounding error of every step.
EtaChange GlmLikelihood::bound_eta_change(VectorView step, VectorView theta) const {
  constexpr double saturated_predictor = 1e3;
  const auto bounds = saturated_predictor * theta.cwiseAbs().cwiseInverse().cwiseMax(1);
  const auto bound_change = [&](const auto& magnitudes) {
    Vector changes = step.cwiseAbs().cwiseProduct(magnitudes.cwiseMax(1));
    double exclusive_change = 0;  // A row has at most one of these terms.
    for (const Index j : exclusive_parameters_)
      exclusive_change = std::max(exclusive_change, std::exchange(changes[j], 0));
    return changes.sum() + exclusive_change;
  };
  return {.all_rows = bound_change(column_max_abs_),
          .unsaturated_rows = bound_change(column_max_abs_.cwiseMin(bounds))};
}

IncrementalDensityFactory GlmLikelihood::make_incremental_factory(Precision precision) const {
  return precision == Precision::mixed ? make_mixed_precision_factory(*this)
                                       : make_cached_factory(*this);
}

Derivatives GlmLikelihood::differentiate(VectorView theta, Information information,
                                         ExecutionContext& context, DerivativeOrder order) const {
  const Index size = parameter_count();
  const Index matrix_size = order == DerivativeOrder::second ? size : 0;
  const auto add_block = [&](RowRange block, Scratch<double>& scratch, double* sums) {
    const auto terms = differentiate_rows(theta, block, information, scratch, order);
    sums[0] += terms.log_likelihood;
    add_gradient(block, terms.scores, sums + 1);
    if (matrix_size > 0) add_information(block, terms.weights, sums + 1 + size);
  };
  const double cost = (estimate_gradient_cost() + (matrix_size > 0 ? estimate_gram_cost() : 0)) /
                      static_cast<double>(row_count());
  const Vector sums =
      sum_over_blocks(row_count(), cost, 1 + size + matrix_size * matrix_size, context, add_block);
  return {.value = sums[0],
          .gradient = sums.segment(1, size),
          .information = Matrix::Map(sums.data() + 1 + size, matrix_size, matrix_size)};
}

InformationFunction GlmLikelihood::make_information_function(Information information) const {
  if (!exclusive_parameters_.empty()) {
    return {.differentiate =
                [information, bordered = std::make_shared<BorderedInformation>(*this)](
                    VectorView theta, ExecutionContext& context) {
                  return bordered->differentiate(theta, information, context);
                },
            .cost = estimate_gram_cost() + estimate_elimination_cost(*this)};
  }
  return {.differentiate =
              [this, information](VectorView theta, ExecutionContext& context) {
                return BorderedDerivatives::from_dense(differentiate(theta, information, context));
              },
          .cost = estimate_gram_cost() + estimate_cholesky_cost(parameter_count())};
}

// The information is linear in the rows' weights, so one product with the design serves all points.
Matrix GlmLikelihood::compute_mean_information(MatrixView thetas, ExecutionContext& context) const {
  const Index predictor_count = std::ssize(designs_);
  const auto add_block = [&](RowRange block, Scratch<double>& scratch, double* sums) {
    Vector mean = Vector::Zero(block.count * predictor_count * (predictor_count + 1) / 2);
    for (Index i = 0; i < thetas.cols(); ++i) {
      const auto terms = differentiate_rows(thetas.col(i), block, Information::observed, scratch);
      mean += Vector::Map(terms.weights, mean.size()) / static_cast<double>(thetas.cols());
    }
    add_information(block, mean.data(), sums);
  };
  const Index size = parameter_count();
  const double cost =
      (2 * estimate_gram_cost() + entry_count() * static_cast<double>(thetas.cols())) /
      static_cast<double>(row_count());
  return sum_over_blocks(row_count(), cost, size * size, context, add_block).reshaped(size, size);
}

void GlmLikelihood::add_information(RowRange rows, const double* weights,
                                    double* information) const {
  for (Index k = 0; k < std::ssize(designs_); ++k) {
    for (Index l = 0; l <= k; ++l, weights += rows.count) {
      if (!family_->has_cross_weights(k, l)) continue;
      double* block = information + first_parameter_[l] * parameter_count() + first_parameter_[k];
      designs_[k].add_gram(rows, designs_[l], weights, block, parameter_count());
    }
  }
}

}  // namespace logitcore
