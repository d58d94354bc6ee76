// Detection of the constraints that some direction of the parameters satisfies strictly.
//
// A separating direction lowers no constraint. Once the candidates are known, from counts or from
// a stalled search, it must vanish on all others, so only the candidates and a null space are left
// to search. See docs/fitting.md.
#pragma once

#include <memory>
#include <optional>

#include "fitting/glm_model.hpp"
#include "fitting/interior.hpp"

namespace logitcore {

struct Separation {
  Mask is_separated;  // By constraint.
  SparseMatrix span;  // Of the separating directions. Each vector's largest magnitude is 1.
  Indices pivots;     // The other constraints determine all parameters but these.
  SparseMatrix cone;  // A combination c of `span` separates, weakly, if and only if cone c >= 0.
  Vector interior;    // A combination that sends every separated constraint to infinity.
  double tolerance;   // Bounds another constraint's product with a vector of `span`.

  // The combination of `span` that equals `point` at the pivots.
  Vector compute_coordinates(VectorView point) const;
};

// Searches a model of full rank.
class SeparationSearch {
 public:
  SeparationSearch(const GlmModel& model, std::shared_ptr<const OutcomeConstraints> constraints,
                   const ConeSolver& solver, ExecutionContext& context);

  // Adds the constraints whose alternatives are extremely improbable at `point`.
  void add_extreme_constraints(const Vector& point, Mask& candidates) const;
  // The largest separable subset of `candidates`. `guess` is empty, or a point that may separate.
  std::optional<Separation> find(Mask candidates, Vector guess) const;
  FamilyLimit compute_limit(const Separation& separation) const;

 private:
  // Converts a point of the caller's model to one of `model_`.
  Vector expand_point(const Vector& point) const;
  SparseMatrix project(Separation& separation) const;
  Matrix compute_predictors(const Vector& point) const;

  const ConditionalLikelihood* conditional_;
  std::unique_ptr<const GlmModel> with_set_intercepts_;  // Null without matched sets.
  const GlmModel& model_;                                // That one, or else the caller's.
  std::shared_ptr<const OutcomeConstraints> constraints_;
  const ConeSolver& solver_;
  ExecutionContext& context_;
  ColumnPrecision precision_;
  Vector tolerances_;
  Vector row_scales_;
};

}  // namespace logitcore
