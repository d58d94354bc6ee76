#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/dense.hpp"

namespace logitcore::hierarchical {

// The lower triangle of a symmetric matrix in which an index is coupled only to its ancestors in a
// forest, so that a Cholesky factorisation creates no fill. Nested factors give such a matrix, and
// a dense matrix is a single path. Column j stores its diagonal entry, then one per ancestor.
class ForestPattern {
 public:
  static constexpr Index no_parent = -1;

  ForestPattern() = default;
  // A parent's index exceeds those of its children.
  explicit ForestPattern(std::span<const Index> parents);
  static ForestPattern make_dense(Index size);

  Index size() const { return std::ssize(offsets_) - 1; }
  Index entry_count() const { return offsets_.back(); }
  // The index of a column's diagonal entry.
  Index offset(Index column) const { return offsets_[column]; }
  Index row(Index entry) const { return rows_[entry]; }

  // The entries of a dense matrix that are in the pattern.
  Vector gather_entries(MatrixView matrix) const;
  // out = A x.
  void multiply(const Vector& entries, const double* x, double* out) const;

  // Eliminates the columns from `first` up to `end` in place, which leaves the Schur complement in
  // the later ones. The factor L stores the reciprocals of its diagonal entries.
  void factorize(Vector& entries, Index first, Index end) const;
  // These two replace x by L^-1 x and by L'^-1 x.
  void solve_lower(const Vector& factor, double* x) const;
  void solve_upper(const Vector& factor, double* x) const;

 private:
  // Then the loops are vectorised.
  bool is_diagonal() const { return entry_count() == size(); }

  std::vector<Index> offsets_{0};
  std::vector<std::int32_t> rows_;
};

// The map x = L'^-1 (L^-1 r + v) from a standard normal v to the Gaussian with the precision
// H = L L' and the mean H^-1 r, and its reverse-mode derivative. It is one thread's workspace.
class ForestGaussian {
 public:
  // The columns before `first_variable_column` are constant, and are given already eliminated.
  ForestGaussian(const ForestPattern& pattern, Index first_variable_column);

  // Holds H before `factorize`, and L after it.
  Vector& entries() { return entries_; }
  void factorize() { pattern_.factorize(entries_, first_variable_column_, pattern_.size()); }
  // Of the map from v to x, up to a constant.
  double compute_log_jacobian() const;

  void set_linear_term(const double* r);
  void transform(const double* v, double* x) const;
  void whiten(const double* x, double* v) const;

  // The derivatives of f(x) + the log Jacobian, from the gradient of f. `start_backpropagation`
  // gives those by v and r, and `finish_backpropagation` those by the variable entries of H.
  void start_backpropagation(const double* x, const double* x_gradient, double* v_gradient);
  const Vector& linear_term_gradient() const { return linear_term_gradient_; }
  // Between the two: adds the effect of a further solution y = L^-1 b. Overwrites `y_gradient`.
  void backpropagate_solution(const double* y, double* y_gradient);
  const Vector& finish_backpropagation();

 private:
  const ForestPattern& pattern_;
  Index first_variable_column_;
  Vector entries_;
  Vector entry_gradient_;
  Vector whitened_mean_;  // L^-1 r
  Vector linear_term_gradient_;
};

}  // namespace logitcore::hierarchical
