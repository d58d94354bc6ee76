#include "fitting/dependencies.hpp"

#include <cmath>
#include <utility>

#include "base/memory.hpp"
#include "fitting/gram_factor.hpp"

namespace logitcore {
namespace {

constexpr double max_suspect_pivot = 1e-3;
// After the elimination of a factor, the intercept's pivot is the reference level's share of rows.
constexpr double max_suspect_intercept_pivot = 1e-9;
constexpr Index probe_size = 64;

class DependencySearch {
 public:
  DependencySearch(const ConstraintMatrix& matrix, const GramFactor& factor, Vector tolerances,
                   Vector magnitudes, ExecutionContext& context)
      : matrix_(matrix),
        factor_(factor),
        tolerances_(std::move(tolerances)),
        magnitudes_(std::move(magnitudes)),
        context_(context),
        result_{.null_space = {.pivots = factor.zero_columns(),
                               .vectors =
                                   make_unit_vectors(factor.zero_columns(), matrix.column_count())},
                .weak_columns = {},
                .weak_combinations = {.column_count = matrix.column_count()},
                .min_pivot = factor.min_pivot(),
                .min_weak_pivot = 1} {}

  Dependencies run() && {
    Indices batch;
    for (const Index position : factor_.suspect_positions()) {
      if (factor_.get_squared_norm(position) == 0) {
        const Index column = factor_.get_column(position);
        result_.null_space.pivots.push_back(column);
        result_.null_space.vectors.append(column, 1);
        result_.null_space.vectors.finish_row();
        continue;
      }
      batch.push_back(position);
      if (std::ssize(batch) == probe_size) classify_batch(std::exchange(batch, {}));
    }
    classify_batch(batch);
    return std::move(result_);
  }

 private:
  double compute_tolerance(const Vector& combination) const {
    return tolerances_.dot(combination.cwiseAbs());
  }
  double compute_rms(const Vector& values) const {
    return values.norm() / std::sqrt(matrix_.included_count());
  }

  void append_without_residue(SparseMatrix& vectors, Vector combination, Index position) const {
    const double limit = residue_fraction * compute_tolerance(combination);
    combination = (combination.array().abs() * magnitudes_.array() > limit).select(combination, 0);
    combination[factor_.get_column(position)] = 1;
    append_nonzeros(vectors, combination);
  }

  // Indicators' dependencies usually need no refinement, and one product then verifies them all.
  void classify_batch(const Indices& positions) {
    if (positions.empty()) return;
    SparseMatrix vectors{.column_count = matrix_.column_count()};
    for (const Index position : positions)
      append_without_residue(vectors, factor_.compute_residual_combination(position, context_),
                             position);
    const Vector weights = make_generic_weights(vectors.row_count())
                               .cwiseQuotient(compute_weighted_norms(vectors, tolerances_));
    const bool are_null =
        weights.allFinite() &&
        matrix_.multiply(combine_vectors(vectors, weights), context_).lpNorm<Eigen::Infinity>() <
            residue_fraction;
    for (Index k = 0; k < vectors.row_count(); ++k) {
      if (!are_null) {
        classify(positions[k]);
        continue;
      }
      result_.null_space.pivots.push_back(factor_.get_column(positions[k]));
      append_scaled(result_.null_space.vectors, vectors, k, 1);
    }
  }

  // The earlier columns are tried first, as later ones would only fit the rounding error.
  void classify(Index position) {
    Vector combination = factor_.compute_residual_combination(position, context_);
    Vector residual = matrix_.multiply(combination, context_);
    for (const Index end : {position, factor_.position_count()}) {
      refine(combination, residual, end);
      if (compute_rms(residual) > compute_tolerance(combination)) continue;
      result_.null_space.pivots.push_back(factor_.get_column(position));
      return append_without_residue(result_.null_space.vectors, combination, position);
    }
    result_.min_weak_pivot = std::min(result_.min_weak_pivot,
                                      residual.squaredNorm() / factor_.get_squared_norm(position));
    result_.weak_columns.push_back(factor_.get_column(position));
    append_nonzeros(result_.weak_combinations, combination / compute_rms(residual));
    check_memory(static_cast<double>(residual.size() * std::ssize(result_.weak_columns)),
                 "a dense copy of the nearly collinear columns");
    weak_residuals_.emplace_back(residual / compute_rms(residual));
  }

  // Orthogonalises to the columns before position `end`, and to the weak ones if that is the last.
  void refine(Vector& combination, Vector& residual, Index end) const {
    constexpr double min_relative_change = 1e-15;
    const Index weak_count = end == factor_.position_count() ? std::ssize(weak_residuals_) : 0;
    for (double last_change = HUGE_VAL;;) {
      Vector step = factor_.solve(matrix_.multiply_transpose(residual, context_), end, context_);
      residual -= matrix_.multiply(step, context_);
      for (Index k = 0; k < weak_count; ++k) {
        const double slope = weak_residuals_[k].dot(residual) / matrix_.included_count();
        residual -= slope * weak_residuals_[k];
        result_.weak_combinations.for_each_in_row(k,
                                                  [&](Index j, double x) { step[j] += slope * x; });
      }
      combination -= step;
      const double change = step.lpNorm<Eigen::Infinity>();
      if (change <= min_relative_change * combination.lpNorm<1>() || !(change < last_change / 2))
        return;
      last_change = change;
    }
  }

  const ConstraintMatrix& matrix_;
  const GramFactor& factor_;
  Vector tolerances_;
  Vector magnitudes_;
  ExecutionContext& context_;
  Dependencies result_;
  std::vector<Vector> weak_residuals_;
};

}  // namespace

Dependencies find_dependencies(const ConstraintMatrix& matrix, const ColumnPrecision& precision,
                               bool has_intercept, bool allows_rounding,
                               ExecutionContext& context) {
  Vector tolerances = precision.compute_tolerances() * (allows_rounding ? 1 : 0);
  Vector min_ratios = Vector::Constant(
      tolerances.size(),
      std::clamp(100 * precision.compute_min_safe_pivot(), max_suspect_pivot, 0.5));
  if (has_intercept) min_ratios[0] = max_suspect_intercept_pivot;
  const GramFactor factor(matrix.compute_gram(context), min_ratios,
                          matrix.included_count() * tolerances.cwiseAbs2(), context);
  return DependencySearch(matrix, factor, std::move(tolerances), precision.compute_inlier_bounds(),
                          context)
      .run();
}

}  // namespace logitcore
