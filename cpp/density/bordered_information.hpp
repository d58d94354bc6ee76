#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "density/glm_likelihood.hpp"

namespace logitcore {

// Computes a likelihood's information as a `BorderedMatrix`, whose diagonal block belongs to
// `exclusive_parameters()`. The likelihood must have such parameters, and outlive this object.
class BorderedInformation {
 public:
  explicit BorderedInformation(const GlmLikelihood& likelihood);

  BorderedDerivatives differentiate(VectorView theta, Information information,
                                    ExecutionContext& context) const;
  // The same sums, of the rows' terms that `compute_terms` returns.
  BorderedDerivatives sum_row_terms(
      const std::function<RowDerivatives(RowRange, Scratch<double>&)>& compute_terms,
      ExecutionContext& context) const;

 private:
  // The border between two wide blocks, most of whose entries are zero.
  struct SparseBorder {
    SparseMatrix pattern;
    // A row per entry of `pattern`. The entries are its product with the border's weights.
    SparseMatrix terms;
  };

  SparseBorder build_sparse_border() const;
  static DesignMatrix compute_sparse_border(const SparseBorder& border, const Matrix& weights);

  const GlmLikelihood& likelihood_;
  std::shared_ptr<const Partition> partition_;
  Index predictor_;  // Of the eliminated parameters.
  DesignMatrix eliminated_;
  GlmLikelihood retained_;
  std::optional<SparseBorder> sparse_border_;
};

// The multiplications that eliminating `exclusive_parameters()` and factorising the rest takes.
double estimate_elimination_cost(const GlmLikelihood& likelihood);

}  // namespace logitcore
