#include "hierarchical/coefficient_map.hpp"

#include <algorithm>
#include <utility>

namespace logitcore::hierarchical {
namespace {

// A term's part of a vector over the coefficients, with a row per level.
auto view_effects(auto* coefficients, const TermLayout& layout) {
  return Matrix::Map(coefficients + layout.first_coefficient, layout.level_count(), layout.width());
}

}  // namespace

CoefficientMap::CoefficientMap(const JointModel& model, const ConditionalGaussian& gaussian)
    : model_(model),
      gaussian_(gaussian),
      covariances_(model),
      sparse_(model.sparse_pattern(), 0),
      border_(model.border_pattern(), gaussian.first_variable_column),
      fixed_effects_(std::ssize(model.fixed_indices())),
      fixed_gradient_(fixed_effects_.size()),
      by_border_column_(model.border_count() + 1),
      by_sparse_effect_(gaussian.coupling.row_count()),
      solutions_(Matrix::Zero(gaussian.coupling.row_count(),
                              gaussian.is_frozen ? 0 : model.border_count() + 1)),
      solution_gradient_(solutions_),
      solution_columns_(view_vectors(std::as_const(solutions_)), solutions_.rows()) {
  for (const TermLayout& layout : model.terms())
    precision_gradients_.emplace_back(layout.width(), layout.width());
  border_.entries() = gaussian.border_entries;
  if (gaussian.first_variable_column == model.border_count())
    border_.set_linear_term(gaussian.border_linear_term.data());
}

void CoefficientMap::set_covariance_parameters(const double* parameters) {
  covariances_.set_parameters(parameters);
  sparse_.entries() = gaussian_.sparse_entries;
  covariances_.add_precisions(false, sparse_.entries());
  sparse_.factorize();
  if (gaussian_.first_variable_column == model_.border_count()) return;

  border_.entries() = gaussian_.border_entries;
  by_border_column_.head(model_.border_count()) = gaussian_.border_linear_term;
  if (!gaussian_.is_frozen) eliminate_sparse_effects();
  covariances_.add_precisions(true, border_.entries());
  border_.factorize();
  border_.set_linear_term(by_border_column_.data());
}

void CoefficientMap::eliminate_sparse_effects() {
  const Index size = model_.border_count();
  gaussian_.coupling.copy_columns(gaussian_.coupling.all_rows(), view_vectors(solutions_));
  for (auto column : solutions_.colwise())
    model_.sparse_pattern().solve_lower(sparse_.entries(), column.data());
  multiply_transposed(solution_columns_, solution_columns_, product_);
  double* entry = border_.entries().data();
  for (Index j = 0; j < size; ++j) {
    for (Index i = j; i < size; ++i) *entry++ -= product_(i, j);
    by_border_column_[j] -= product_(size, j);
  }
}

void CoefficientMap::backpropagate_elimination(const Vector& border_entry_gradient) {
  const Index size = model_.border_count();
  const double* entry = border_entry_gradient.data();
  for (Index j = 0; j < size; ++j) {
    for (Index i = j; i < size; ++i) product_(i, j) = product_(j, i) = -*entry++;
    product_(j, j) *= 2;
    product_(size, j) = product_(j, size) = -border_.linear_term_gradient()[j];
  }
  product_(size, size) = 0;
  solution_columns_.multiply(solution_columns_.all_rows(), view_vectors(std::as_const(product_)),
                             nullptr, view_vectors(solution_gradient_));
  for (Index j = 0; j <= size; ++j)
    sparse_.backpropagate_solution(solutions_.col(j).data(), solution_gradient_.col(j).data());
}

void CoefficientMap::condition_on_border(const double* x) {
  const Index size = model_.border_count();
  by_border_column_.head(size) = -Vector::Map(x + model_.sparse_count(), size);
  by_border_column_[size] = 1;
  gaussian_.coupling.multiply(gaussian_.coupling.all_rows(),
                              kernels::view_vector(by_border_column_.data()), nullptr,
                              kernels::view_vector(by_sparse_effect_.data()));
  sparse_.set_linear_term(by_sparse_effect_.data());
}

void CoefficientMap::transform(const double* v, double* x) {
  border_.transform(v + model_.sparse_count(), x + model_.sparse_count());
  condition_on_border(x);
  sparse_.transform(v, x);
}

void CoefficientMap::whiten(const double* x, double* v) {
  whiten_border(x + model_.sparse_count(), v + model_.sparse_count());
  condition_on_border(x);
  sparse_.whiten(x, v);
}

Vector CoefficientMap::get_border_scales() {
  Vector scales(model_.border_count());
  for (Index j = 0; j < scales.size(); ++j)
    scales[j] = border_.entries()[model_.border_pattern().offset(j)];
  return scales;
}

void CoefficientMap::gather_fixed_effects(const double* x) {
  for (Index j = 0; j < fixed_effects_.size(); ++j)
    fixed_effects_[j] = x[model_.fixed_indices()[j]];
}

double CoefficientMap::compute_log_weight(const double* x, ExecutionContext& context) {
  gather_fixed_effects(x);
  double sum = model_.fixed_prior().log_density(fixed_effects_, context) +
               sparse_.compute_log_jacobian() + border_.compute_log_jacobian();
  for (Index k = 0; k < std::ssize(model_.terms()); ++k) {
    const auto effects = view_effects(x, model_.terms()[k]);
    sum += covariances_[k].compute_log_density();
    // Through the inverse factor, as the precision's entries cancel for a correlation near 1.
    sum -= effects.lazyProduct(covariances_[k].inverse_factor().transpose()).squaredNorm() / 2;
  }
  return sum;
}

void CoefficientMap::add_prior_gradient(const double* x, double* gradient,
                                        ExecutionContext& context) {
  gather_fixed_effects(x);
  model_.fixed_prior().differentiate(fixed_effects_, fixed_gradient_.setZero(), nullptr, context);
  for (Index j = 0; j < fixed_effects_.size(); ++j)
    gradient[model_.fixed_indices()[j]] += fixed_gradient_[j];
  for (Index k = 0; k < std::ssize(model_.terms()); ++k) {
    const auto effects = view_effects(x, model_.terms()[k]);
    auto by_effects = view_effects(gradient, model_.terms()[k]);
    for (Index i = 0; i < effects.cols(); ++i) {
      for (Index j = 0; j < effects.cols(); ++j) {
        by_effects.col(i) -= covariances_[k].precision()(i, j) * effects.col(j);
        precision_gradients_[k](i, j) = -effects.col(i).dot(effects.col(j)) / 2;
      }
    }
  }
}

void CoefficientMap::backpropagate(const double* x, double* gradient, double* v_gradient,
                                   double* parameter_gradient, ExecutionContext& context) {
  const Index sparse_count = model_.sparse_count(), size = model_.border_count();
  add_prior_gradient(x, gradient, context);
  sparse_.start_backpropagation(x, gradient, v_gradient);
  std::ranges::copy(sparse_.linear_term_gradient(), by_sparse_effect_.begin());
  gaussian_.coupling.add_transpose_product(
      gaussian_.coupling.all_rows(), kernels::view_vector(by_sparse_effect_.data()),
      kernels::view_vector(by_border_column_.setZero().data()));
  Vector::Map(gradient + sparse_count, size) -= by_border_column_.head(size);
  border_.start_backpropagation(x + sparse_count, gradient + sparse_count,
                                v_gradient + sparse_count);
  const Vector& by_border_entry = border_.finish_backpropagation();
  if (!gaussian_.is_frozen) backpropagate_elimination(by_border_entry);
  const Vector& by_sparse_entry = sparse_.finish_backpropagation();

  for (Index k = 0; k < std::ssize(model_.terms()); ++k) {
    const TermLayout& layout = model_.terms()[k];
    const Vector& by_entry = layout.is_in_border ? by_border_entry : by_sparse_entry;
    Matrix& by_precision = precision_gradients_[k];
    for (Index i = 0; i < layout.width(); ++i) {
      for (Index j = 0; j <= i; ++j) {
        double sum = 0;
        for_each_level_entry(model_, layout, i, j, [&](Index entry) { sum += by_entry[entry]; });
        by_precision(i, j) += sum / 2;
        by_precision(j, i) += sum / 2;
      }
    }
    covariances_[k].backpropagate(by_precision,
                                  parameter_gradient + layout.first_covariance_parameter);
  }
}

}  // namespace logitcore::hierarchical
