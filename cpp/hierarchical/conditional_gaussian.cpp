#include "hierarchical/conditional_gaussian.hpp"

#include <utility>

namespace logitcore::hierarchical {
namespace {

using kernels::view_vector;

// Keeps a Schur complement positive where it cancels to rounding error.
constexpr double relative_jitter = 1e-13;

void add_sparse_information(const JointModel& model, const Vector& weights, Vector& entries) {
  std::vector<double> values;
  std::vector<Index> columns;
  for (const JointModel::Hierarchy& hierarchy : model.hierarchies()) {
    const Index row_count = model.terms().front().term->covariates.rows();
    for (Index row = 0; row < row_count; ++row) {
      // The row's effects are a path in the forest.
      values.clear();
      columns.clear();
      for (const Index index : hierarchy) {
        const TermLayout& layout = model.terms()[index];
        for (Index j = 0; j < layout.width(); ++j) {
          values.push_back(layout.term->covariates(row, j));
          columns.push_back(layout.first_coefficient + j * layout.level_count() +
                            layout.term->codes[row]);
        }
      }
      for (std::size_t j = 0; j < values.size(); ++j) {
        double* column = &entries[model.sparse_pattern().offset(columns[j])];
        for (std::size_t i = j; i < values.size(); ++i)
          column[i - j] += weights[row] * values[j] * values[i];
      }
    }
  }
}

// Z' W Z x, for the sparse effects' design Z.
Vector multiply_sparse_information(const JointModel& model, const Vector& weights, VectorView x,
                                   const ExecutionContext& context) {
  const DesignMatrix& design = model.sparse_design();
  Vector product = Vector::Zero(x.size());
  Vector eta(block_rows);
  for_each_block(design.all_rows(), context, [&](RowRange rows) {
    design.multiply(rows, view_vector(x.data()), nullptr, view_vector(eta.data()));
    eta.head(rows.count).array() *= weights.segment(rows.first, rows.count).array();
    design.add_transpose_product(rows, view_vector(eta.data()), view_vector(product.data()));
  });
  return product;
}

// Solves systems in the sparse effects' precision. Several hierarchies need conjugate gradients.
class SparseSolver {
 public:
  SparseSolver(const JointModel& model, const QuadraticModel& quadratic, const Vector& parameters)
      : model_(model),
        pattern_(model.sparse_pattern()),
        weights_(quadratic.row_weights),
        prior_entries_(Vector::Zero(pattern_.entry_count())) {
    Covariances covariances(model);
    covariances.set_parameters(parameters.data());
    covariances.add_precisions(false, prior_entries_);
    factor_ = entries_ = quadratic.sparse_entries + prior_entries_;
    pattern_.factorize(factor_, 0, pattern_.size());
  }

  // The precision within the sparse pattern.
  const Vector& entries() const { return entries_; }

  Vector solve(Vector residual, const ExecutionContext& context) const {
    constexpr int max_iterations = 1000;
    constexpr double squared_tolerance = 1e-16;
    Vector direction = precondition(residual);
    if (model_.hierarchies().size() == 1) return direction;
    Vector solution = Vector::Zero(residual.size());
    Vector product(residual.size());
    double error = residual.dot(direction);
    const double max_error = squared_tolerance * error;
    for (int iteration = 0; iteration < max_iterations && error > max_error; ++iteration) {
      pattern_.multiply(prior_entries_, direction.data(), product.data());
      product += multiply_sparse_information(model_, weights_, direction, context);
      const double step = error / direction.dot(product);
      solution += step * direction;
      residual -= step * product;
      const Vector preconditioned = precondition(residual);
      const double previous_error = std::exchange(error, residual.dot(preconditioned));
      direction = preconditioned + error / previous_error * direction;
    }
    return solution;
  }

 private:
  Vector precondition(Vector x) const {
    pattern_.solve_lower(factor_, x.data());
    pattern_.solve_upper(factor_, x.data());
    return x;
  }

  const JointModel& model_;
  const ForestPattern& pattern_;
  const Vector& weights_;
  Vector prior_entries_, entries_, factor_;
};

ConditionalGaussian assemble_gaussian(const JointModel& model, const QuadraticModel& quadratic,
                                      bool is_frozen, const Matrix& coupling,
                                      const Matrix& border) {
  const Index size = model.border_count();
  ConditionalGaussian result{.is_frozen = is_frozen,
                             .first_variable_column = is_frozen ? model.first_border_effect() : 0,
                             .sparse_entries = quadratic.sparse_entries,
                             .coupling = DesignMatrix(coupling.topRows(model.sparse_count())),
                             .border_entries = model.border_pattern().gather_entries(border),
                             .border_linear_term = border.row(size).head(size)};
  model.border_pattern().factorize(result.border_entries, 0, result.first_variable_column);
  return result;
}

}  // namespace

Covariances::Covariances(const JointModel& model) : model_(model) {
  for (const TermLayout& layout : model.terms())
    terms_.emplace_back(layout.width(), layout.level_count(), model.covariance_prior());
}

void Covariances::set_parameters(const double* parameters) {
  for (std::size_t k = 0; k < terms_.size(); ++k)
    terms_[k].set_parameters(parameters + model_.terms()[k].first_covariance_parameter);
}

void Covariances::add_precisions(bool is_border, Vector& entries) const {
  for (std::size_t k = 0; k < terms_.size(); ++k) {
    const TermLayout& layout = model_.terms()[k];
    for (Index i = 0; i < layout.width() && layout.is_in_border == is_border; ++i) {
      for (Index j = 0; j <= i; ++j) {
        const double value = terms_[k].precision()(i, j);
        for_each_level_entry(model_, layout, i, j, [&](Index entry) { entries[entry] += value; });
      }
    }
  }
}

QuadraticModel::QuadraticModel(const JointModel& model, MatrixView points,
                               ExecutionContext& context)
    : sparse_entries(Vector::Zero(model.sparse_pattern().entry_count())),
      coupling(Matrix::Zero(compute_padded_height(model.sparse_count()), model.border_count() + 1)),
      row_weights(model.likelihood().row_count()) {
  const GlmLikelihood& likelihood = model.likelihood();
  const GlmLikelihood& border_likelihood = model.border_likelihood();
  const Index sparse_count = model.sparse_count(), size = model.border_count();
  const Index predictor_count = likelihood.family().predictor_count();
  const double point_weight = 1 / static_cast<double>(points.cols());

  Vector gradient = Vector::Zero(model.coefficient_count());
  Matrix information = Matrix::Zero(size, size);
  Scratch<double> scratch;
  for_each_block(likelihood.all_rows(), context, [&](RowRange rows) {
    Vector scores = Vector::Zero(rows.count * predictor_count);
    Vector weights = Vector::Zero(rows.count * predictor_count * (predictor_count + 1) / 2);
    for (Index k = 0; k < points.cols(); ++k) {
      const auto terms =
          likelihood.differentiate_rows(points.col(k), rows, Information::observed, scratch);
      scores += point_weight * Vector::Map(terms.scores, scores.size());
      weights += point_weight * Vector::Map(terms.weights, weights.size());
    }
    row_weights.segment(rows.first, rows.count) = weights.head(rows.count);
    likelihood.add_gradient(rows, scores.data(), gradient.data());
    border_likelihood.add_information(rows, weights.data(), information.data());
    for (Index k = 0; k < predictor_count && sparse_count > 0; ++k) {
      model.sparse_design().add_gram(
          rows, border_likelihood.design(k), &weights[k * (k + 1) / 2 * rows.count],
          coupling.col(border_likelihood.first_parameter(k)).data(), coupling.rows());
    }
  });
  add_sparse_information(model, row_weights, sparse_entries);

  const std::span<const Index> fixed_indices = model.fixed_indices();
  const Index fixed_count = std::ssize(fixed_indices);
  Vector prior_gradient = Vector::Zero(fixed_count);
  Matrix prior_precision = Matrix::Zero(fixed_count, fixed_count);
  for (Index k = 0; k < points.cols(); ++k)
    model.fixed_prior().differentiate(points.col(k)(fixed_indices), prior_gradient,
                                      &prior_precision, context);
  for (Index j = 0; j < fixed_count; ++j) {
    gradient[fixed_indices[j]] += point_weight * prior_gradient[j];
    for (Index i = j; i < fixed_count; ++i) {
      information(fixed_indices[i] - sparse_count, fixed_indices[j] - sparse_count) +=
          point_weight * prior_precision(i, j);
    }
  }
  information.diagonal() *= 1 + relative_jitter;

  // r = gradient + H mean.
  const Vector mean = points.rowwise().mean();
  border.setZero(size + 1, size + 1).topLeftCorner(size, size) = information;
  Vector product(size);
  model.border_pattern().multiply(model.border_pattern().gather_entries(information),
                                  mean.data() + sparse_count, product.data());
  border.row(size).head(size) = gradient.tail(size) + product;
  if (sparse_count == 0) return;
  auto linear_term = coupling.col(size).head(sparse_count);
  linear_term = gradient.head(sparse_count) +
                multiply_sparse_information(model, row_weights, mean.head(sparse_count), context);
  for (Index j = 0; j < size; ++j) {
    linear_term += mean[sparse_count + j] * coupling.col(j).head(sparse_count);
    border(size, j) += coupling.col(j).head(sparse_count).dot(mean.head(sparse_count));
  }
}

ConditionalGaussian ConditionalGaussian::make_exact(const JointModel& model,
                                                    const QuadraticModel& quadratic) {
  return assemble_gaussian(model, quadratic, false, quadratic.coupling, quadratic.border);
}

// The coupling is adjusted so that the sparse pattern, which omits the entries between hierarchies,
// still gives the exact conditional mean at `parameters`.
ConditionalGaussian ConditionalGaussian::make_frozen(const JointModel& model,
                                                     const QuadraticModel& quadratic,
                                                     const Vector& parameters,
                                                     ExecutionContext& context) {
  const SparseSolver solver(model, quadratic, parameters);
  const Index count = model.sparse_count(), height = quadratic.coupling.rows();
  Matrix solutions = quadratic.coupling;
  Matrix coupling = quadratic.coupling;
  for (Index j = 0; j < solutions.cols() && count > 0; ++j) {
    solutions.col(j).head(count) = solver.solve(coupling.col(j).head(count), context);
    model.sparse_pattern().multiply(solver.entries(), solutions.col(j).data(),
                                    coupling.col(j).data());
  }
  Matrix product;
  multiply_transposed(DesignMatrix(view_vectors(std::as_const(solutions)), height),
                      DesignMatrix(view_vectors(quadratic.coupling), height), product);
  return assemble_gaussian(model, quadratic, true, coupling, quadratic.border - product);
}

void multiply_transposed(const DesignMatrix& left, const DesignMatrix& right, Matrix& out) {
  static const Buffer<double> ones(block_rows, 1);
  out.setZero(left.column_count(), right.column_count());
  for_each_block(left.all_rows(), ExecutionContext(1), [&](RowRange rows) {
    left.add_gram(rows, right, ones.data(), out.data(), out.rows());
  });
}

}  // namespace logitcore::hierarchical
