#include "fitting/constraint_matrix.hpp"

#include <cmath>
#include <utility>

#include "base/memory.hpp"

namespace logitcore {

ConstraintMatrix::ConstraintMatrix(const DesignMatrix& design, Vector row_scales)
    : designs_{design},
      constraints_(std::make_shared<OutcomeConstraints>(
          OutcomeConstraints{.slot_count = 1,
                             .shift_count = 0,
                             .types = {{.contrast = {{.predictor = 0, .coefficient = 1}}}},
                             .levels = std::vector<std::uint8_t>(design.row_count()),
                             .is_active = {}})),
      scales_(std::move(row_scales)) {
  count_dimensions();
}

ConstraintMatrix::ConstraintMatrix(const GlmLikelihood& likelihood,
                                   std::shared_ptr<const OutcomeConstraints> constraints,
                                   const Mask& is_included, const Vector& row_scales)
    : constraints_(std::move(constraints)), scales_(std::ssize(is_included)) {
  for (Index k = 0; k < likelihood.family().predictor_count(); ++k)
    designs_.push_back(likelihood.design(k));
  for (Index row = 0, index = 0; row < row_scales.size(); ++row) {
    for (Index slot = 0; slot < constraints_->slot_count; ++slot, ++index)
      scales_[index] = is_included[index] * row_scales[row];
  }
  count_dimensions();
}

void ConstraintMatrix::count_dimensions() {
  for (const DesignMatrix& design : designs_) column_count_ += design.column_count();
  included_count_ = static_cast<double>(std::max<Index>(1, (scales_.array() != 0).count()));
}

double ConstraintMatrix::estimate_row_cost() const {
  double entry_count = 0;
  for (const DesignMatrix& design : designs_) entry_count += design.entry_count();
  return 8 * entry_count / static_cast<double>(padded_row_count() + 1);
}

void ConstraintMatrix::for_each_constraint(RowRange rows, const auto& visit) const {
  const Index slot_count = constraints_->slot_count;
  for (Index i = 0, index = rows.first * slot_count; i < rows.count; ++i) {
    for (Index slot = 0; slot < slot_count; ++slot, ++index) {
      if (scales_[index] != 0)
        visit(i, index, constraints_->get_type(rows.first + i, slot).contrast);
    }
  }
}

void ConstraintMatrix::for_each_value(RowRange rows, const double* eta, const auto& visit) const {
  for_each_constraint(rows, [&](Index i, Index index, const auto& contrast) {
    double value = 0;
    for (const auto& [k, coefficient] : contrast) value += coefficient * eta[k * rows.count + i];
    visit(i, index, contrast, scales_[index] * value);
  });
}

Vector ConstraintMatrix::multiply(VectorView theta, ExecutionContext& context) const {
  Vector values = Vector::Zero(scales_.size());
  const auto visit = [&](RowRange rows, Scratch<double>& scratch) {
    double* eta = scratch.reserve(predictor_count() * rows.count);
    const double* no_offset = nullptr;
    compute_predictors(designs_, rows, kernels::view_vector(theta.data()), no_offset, eta);
    for_each_value(rows, eta,
                   [&](Index, Index index, const auto&, double x) { values[index] = x; });
  };
  map_blocks(padded_row_count(), estimate_row_cost(), context, visit);
  return values;
}

Vector ConstraintMatrix::multiply_transpose(VectorView values, ExecutionContext& context) const {
  const auto add_block = [&](RowRange rows, Scratch<double>& scratch, double* sums) {
    double* scores = scratch.reserve(predictor_count() * rows.count);
    std::fill_n(scores, predictor_count() * rows.count, 0);
    for_each_constraint(rows, [&](Index i, Index index, const auto& contrast) {
      for (const auto& [k, coefficient] : contrast)
        scores[k * rows.count + i] += scales_[index] * coefficient * values[index];
    });
    add_gradients(designs_, rows, scores, kernels::view_vector(sums));
  };
  return sum_over_blocks(padded_row_count(), estimate_row_cost(), column_count_, context,
                         add_block);
}

// Minus half the sum of the squared rows, as a likelihood. Its information is the Gram matrix.
class ConstraintMatrix::SumOfSquares final : public Family {
 public:
  explicit SumOfSquares(const ConstraintMatrix& matrix) : matrix_(matrix) {}

  Index predictor_count() const override { return matrix_.predictor_count(); }
  double observation_count() const override { return matrix_.included_count(); }
  double log_likelihood(RowRange rows, const double* eta) const override {
    Vector terms(rows.count);
    row_log_likelihoods(rows, eta, terms.data());
    return terms.sum();
  }
  void row_log_likelihoods(RowRange rows, const double* eta, double* out) const override {
    std::fill_n(out, rows.count, 0);
    matrix_.for_each_value(
        rows, eta, [&](Index i, Index, const auto&, double value) { out[i] -= value * value / 2; });
  }
  double differentiate(RowRange rows, const double* eta, Information /*both agree*/, double* score,
                       double* weight) const override {
    const Index count = predictor_count();
    Vector scores = Vector::Zero(count * rows.count);
    if (weight != nullptr) std::fill_n(weight, count * (count + 1) / 2 * rows.count, 0);
    double sum = 0;
    matrix_.for_each_value(
        rows, eta, [&](Index i, Index index, const auto& contrast, double value) {
          const double scale = matrix_.scales_[index];
          sum -= value * value / 2;
          for (const auto& [k, first] : contrast) {
            scores[k * rows.count + i] -= scale * first * value;
            for (const auto& [l, second] : contrast) {
              if (l > k || weight == nullptr) break;
              weight[(k * (k + 1) / 2 + l) * rows.count + i] += scale * scale * first * second;
            }
          }
        });
    std::ranges::copy(scores, score);
    return sum;
  }
  std::function<void(RowRange, float*)> make_score_float32() const override {
    throw std::invalid_argument("a sum of squares has no single-precision score");
  }
  std::unique_ptr<Family> gather_rows(RowSelection /*rows*/,
                                      Index /*padded_count*/) const override {
    throw std::invalid_argument("a sum of squares cannot be subsampled");
  }

 private:
  const ConstraintMatrix& matrix_;
};

BorderedMatrix ConstraintMatrix::compute_gram(ExecutionContext& context) const {
  const GlmLikelihood squares(std::make_shared<SumOfSquares>(*this), designs_,
                              Vector::Ones(column_count_), nullptr);
  const auto size = static_cast<double>(column_count_ - std::ssize(squares.exclusive_parameters()));
  check_memory(3 * size * size, "the test for aliased columns");
  return squares.make_information_function()
      .differentiate(Vector::Zero(column_count_), context)
      .information;
}

SparseMatrix ConstraintMatrix::project(const SparseMatrix& vectors, const Vector& tolerances,
                                       const ExecutionContext& context) const {
  const SparseMatrix by_parameter = vectors.transpose();
  SparseMatrix projections{.column_count = vectors.row_count()};
  SparseAccumulator sum(vectors.row_count());
  Indices first_parameters{0}, used_rows;
  for (const DesignMatrix& design : designs_)
    first_parameters.push_back(first_parameters.back() + design.column_count());
  std::vector<SparseMatrix> tiles(predictor_count());
  for_each_block(designs_.front().all_rows(), context, [&](RowRange rows) {
    used_rows.clear();
    for_each_constraint(rows, [&](Index i, Index, const auto&) {
      if (used_rows.empty() || used_rows.back() < rows.first + i)
        used_rows.push_back(rows.first + i);
    });
    if (used_rows.empty()) return;
    for (Index k = 0; k < predictor_count(); ++k)
      tiles[k] = designs_[k].copy_to_sparse(std::span<const Index>(used_rows));
    Index tile_row = 0;
    for_each_constraint(rows, [&](Index i, Index index, const auto& contrast) {
      if (used_rows[tile_row] < rows.first + i) ++tile_row;
      for (const auto& term : contrast) {
        tiles[term.predictor].for_each_in_row(tile_row, [&](Index j, double value) {
          sum.add(by_parameter, first_parameters[term.predictor] + j,
                  scales_[index] * term.coefficient * value);
        });
      }
      sum.flush(projections,
                [&](Index k, double value) { return std::abs(value) > tolerances[k]; });
    });
  });
  return projections;
}

}  // namespace logitcore
