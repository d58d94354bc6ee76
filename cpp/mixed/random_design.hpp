// The design A = Z Lambda of spherical random effects u ~ Normal(0, I).
//
// Each term has a lower triangular factor of its covariance, which Lambda repeats for each level.
// `factors` holds those triangles, term by term and row by row. Each row of A has one nonzero entry
// per covariate, called a loading. The loadings of a block of rows are a vector per covariate.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "design/row_range.hpp"
#include "mixed/random_term.hpp"
#include "mixed/sparse_cholesky.hpp"

namespace logitcore {

using BlockArray = Eigen::Array<double, Eigen::Dynamic, 1, Eigen::ColMajor, block_rows>;

// Visits a block's rows from its four quarters in turn. Adjacent rows often share their group, and
// consecutive additions to one address would each wait for the previous one.
void for_each_row_interleaved(RowRange rows, const auto& visit) {
  const Index stride = rows.count / 4;
  for (Index i = 0; i < stride; ++i) {
    for (Index part = 0; part < 4; ++part) visit(i + part * stride);
  }
}

class RandomDesign {
 public:
  // Term t's effect j of level l has the index first_effect + l covariate_count + j.
  struct TermLayout {
    Index first_covariate;
    Index covariate_count;
    Index first_effect;
    Index level_count;
  };

  RandomDesign(std::span<const RandomTerm> terms, Index padded_row_count);

  std::span<const TermLayout> terms() const { return terms_; }
  Index covariate_count() const { return std::ssize(covariates_); }
  Index effect_count() const { return pattern_.size(); }
  Index factor_entry_count() const;
  // Of A' W A.
  const FillPattern& pattern() const { return pattern_; }

  // A covariate's values, and the index of the effect that it multiplies, from `rows.first` on.
  const double* covariate(Index index, RowRange rows) const {
    return covariates_[index].data() + rows.first;
  }
  const std::int32_t* effects(Index index, RowRange rows) const {
    return effects_[index].data() + rows.first;
  }

  void compute_loadings(RowRange rows, const double* factors, double* loadings) const;
  // out += A effects.
  void add_product(RowRange rows, const double* loadings, const double* effects, double* out) const;
  // out += A' values.
  void add_transpose_product(RowRange rows, const double* loadings, const double* values,
                             double* out) const;
  // gradient += A' scores, and information += A' diag(weights) A in the layout of `pattern()`.
  void add_derivatives(RowRange rows, const double* loadings, const double* scores,
                       const double* weights, double* gradient, double* information) const;
  // The product of a symmetric matrix with each row of A, at that row's own effects. `out` has the
  // layout of `loadings`.
  void multiply_rows(RowRange rows, const double* loadings, const double* matrix,
                     double* out) const;
  // Each row's a' matrix a. `scratch` is the `out` of `multiply_rows`.
  BlockArray compute_leverages(RowRange rows, const double* loadings, const double* matrix,
                               double* scratch) const;
  // Adds the gradient by `factors` of a function whose gradient by the loadings is `by_loading`.
  void add_factor_gradient(RowRange rows, const double* by_loading, double* gradient) const;

 private:
  // Calls visit(a, b, each row's position of the entry (a, b)) for the covariates b < a.
  void for_each_pair(RowRange rows, const auto& visit) const;
  // Calls visit(entry of `factors`, covariate, loading) for each entry.
  void for_each_factor_entry(const auto& visit) const;

  std::vector<TermLayout> terms_;
  std::vector<Buffer<double>> covariates_;
  std::vector<std::vector<std::int32_t>> effects_;
  FillPattern pattern_;
  std::vector<std::vector<std::int32_t>> pair_positions_;
};

}  // namespace logitcore
