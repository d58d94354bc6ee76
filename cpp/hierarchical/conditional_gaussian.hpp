// A Gaussian approximation to the posterior of all coefficients given the covariance parameters.
// The likelihood's part is a fixed quadratic, so the approximation at new covariance parameters
// needs no pass over the rows. Its errors slow the sampler, but cannot bias it.
#pragma once

#include <vector>

#include "hierarchical/joint_model.hpp"

namespace logitcore::hierarchical {

// Every term's covariance at one value of the covariance parameters.
class Covariances {
 public:
  explicit Covariances(const JointModel& model);

  void set_parameters(const double* parameters);
  TermCovariance& operator[](Index term) { return terms_[term]; }
  const TermCovariance& operator[](Index term) const { return terms_[term]; }

  // Adds the effects' prior precision to the entries of the border or of the sparse pattern.
  void add_precisions(bool is_border, Vector& entries) const;

 private:
  const JointModel& model_;
  std::vector<TermCovariance> terms_;
};

// Calls visit(entry) for each level, with the index in the term's pattern of the entry between its
// covariates i and j <= i.
void for_each_level_entry(const JointModel& model, const TermLayout& layout, Index i, Index j,
                          const auto& visit) {
  const ForestPattern& pattern =
      layout.is_in_border ? model.border_pattern() : model.sparse_pattern();
  const Index count = layout.level_count();
  const Index first_column =
      layout.first_coefficient + j * count - (layout.is_in_border ? model.sparse_count() : 0);
  const Index distance = (i - j) * (layout.is_in_border ? count : 1);
  for (Index level = 0; level < count; ++level)
    visit(pattern.offset(first_column + level) + distance);
}

// The log likelihood plus the fixed effects' log prior, as r'x - x'Hx / 2.
struct QuadraticModel {
  // Matches the mean gradient and the mean information at the columns of `points`.
  QuadraticModel(const JointModel& model, MatrixView points, ExecutionContext& context);

  Vector sparse_entries;
  // A padded row per sparse effect: its entries of H in the border's columns, and then that of r.
  Matrix coupling;
  Matrix border;       // The lower triangle of the border's block of H, and r as a further row.
  Vector row_weights;  // Of the first predictor.
};

// The approximation in the form that `CoefficientMap` evaluates: the border's marginal Gaussian,
// and the conditional one of the sparse effects.
struct ConditionalGaussian {
  // The border's marginal Gaussian eliminates the sparse effects at each value of the covariance
  // parameters. This requires at most one hierarchy.
  static ConditionalGaussian make_exact(const JointModel& model, const QuadraticModel& quadratic);
  // They are eliminated once, at `parameters`.
  static ConditionalGaussian make_frozen(const JointModel& model, const QuadraticModel& quadratic,
                                         const Vector& parameters, ExecutionContext& context);

  bool is_frozen;
  Index first_variable_column;  // The border's earlier columns are already factorised.
  Vector sparse_entries;
  DesignMatrix coupling;
  Vector border_entries;
  Vector border_linear_term;
};

// out = left' right. If they are the same object, the upper triangle is undefined.
void multiply_transposed(const DesignMatrix& left, const DesignMatrix& right, Matrix& out);

}  // namespace logitcore::hierarchical
