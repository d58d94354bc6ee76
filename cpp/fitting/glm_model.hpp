#pragma once

#include <memory>
#include <optional>

#include "density/conditional_likelihood.hpp"
#include "fitting/model_columns.hpp"

namespace logitcore {

// A family on a design that all its logits share. In the full layout of the parameters, either each
// predictor has every column or, if `is_parallel`, predictor 0 has the slopes and each other
// predictor has the first column.
//
// With matched sets the likelihood is conditional, and the columns are differences within the sets.
class GlmModel {
 public:
  struct Outcome {
    std::shared_ptr<const Family> family;
    std::shared_ptr<const Buffer<double>> offset;  // Empty for none.
    bool is_parallel;
    std::shared_ptr<const Indices> set_offsets;  // See `ConditionalLikelihood`. Null for none.
  };

  GlmModel(ModelColumns columns, Outcome outcome);

  const ModelColumns& columns() const { return columns_; }
  // That of independent rows.
  const GlmLikelihood& likelihood() const { return likelihood_; }
  // Null without matched sets.
  const ConditionalLikelihood* conditional() const {
    return conditional_ ? &*conditional_ : nullptr;
  }
  // The likelihood to maximise.
  const LogDensity& density() const {
    if (conditional_) return *conditional_;
    return likelihood_;
  }
  // Requires matched sets.
  std::span<const Index> set_offsets() const { return *outcome_.set_offsets; }
  const Family& family() const { return *outcome_.family; }
  Index parameter_count() const { return likelihood_.parameter_count(); }
  // The parameters' indices in the full layout.
  const Indices& parameters() const { return parameters_; }
  bool has_full_layout() const;
  bool is_binomial() const { return family().is_binomial(); }
  // The column of each parameter.
  Indices list_columns() const;
  ColumnPrecision get_precision() const { return columns_.precision.select(list_columns()); }

  // The full layout on other columns of the same rows.
  GlmModel with_columns(ModelColumns columns) const { return {std::move(columns), outcome_}; }
  // The same, without the matched sets.
  GlmModel drop_conditioning(ModelColumns columns) const;
  // `indices` ascend.
  GlmModel select_parameters(std::span<const Index> indices) const;
  GlmModel restrict_to_limit(const FamilyLimit& limit) const;
  // Converts combinations of the columns to those of the parameters, for each logit that has them.
  // Requires the full layout. If `is_basis`, the first combination is the first column itself.
  SparseMatrix expand_combinations(const SparseMatrix& combinations, bool is_basis) const;
  // The parameters of the columns `indices`, in the full layout.
  Indices expand_indices(std::span<const Index> indices) const;

 private:
  void keep_parameters(std::span<const Index> indices);

  ModelColumns columns_;
  Outcome outcome_;
  Indices parameters_;
  GlmLikelihood likelihood_;
  std::optional<ConditionalLikelihood> conditional_;
};

// A model whose parameters are the coordinates, in `basis`, of those of an outer model.
struct Reparameterization {
  GlmModel model;
  SparseMatrix basis;
  Indices replaced;  // For each parameter, the outer one that it replaces or equals.

  static Reparameterization select_parameters(const GlmModel& outer, Indices indices);
  // `columns` is the result of `ModelColumns::replace` with these arguments.
  static Reparameterization replace_columns(const GlmModel& outer, ModelColumns columns,
                                            std::span<const Index> indices,
                                            const SparseMatrix& combinations);

  // `inner` reparameterises `model`.
  Reparameterization compose(Reparameterization inner) const;
  Vector to_outer(VectorView point) const { return combine_vectors(basis, point); }
  // The inverse of `to_outer`. It ignores the outer parameters that are not in `replaced`.
  Vector to_inner(VectorView point) const;
};

}  // namespace logitcore
