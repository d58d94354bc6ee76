#pragma once

#include <span>
#include <vector>

#include "density/glm_likelihood.hpp"

namespace logitcore {

// The likelihood of matched sets, given each set's number of successes. See docs/matched.md.
class ConditionalLikelihood final : public LogDensity {
 public:
  // `unconditional` is binomial, with the logit link and whole counts. Set k has its rows from
  // `set_offsets[k]` up to `set_offsets[k + 1]`.
  ConditionalLikelihood(GlmLikelihood unconditional, std::span<const Index> set_offsets);

  const GlmLikelihood& unconditional() const { return unconditional_; }
  Index set_count() const { return std::ssize(sets_); }

  Index parameter_count() const override { return unconditional_.parameter_count(); }
  DensityTraits traits() const override { return traits_; }
  void evaluate(MatrixView thetas, std::span<double> values, Workspace& workspace,
                ExecutionContext& context) const override;
  Derivatives differentiate(VectorView theta, DerivativeOrder order,
                            ExecutionContext& context) const override;
  EtaChange bound_eta_change(VectorView step, VectorView theta) const override {
    return unconditional_.bound_eta_change(step, theta);
  }

  // Each padded row's successes minus their conditional mean.
  Vector compute_scores(VectorView theta, ExecutionContext& context) const;
  // An intercept per set, at which its expected number of successes is near the observed one.
  Vector fit_intercepts(VectorView theta, ExecutionContext& context) const;
  // Calls visit(set, its log likelihood at each column of `thetas`) for the sets that start in
  // `block`.
  void evaluate_sets(RowRange block, MatrixView thetas, const ExecutionContext& context,
                     const std::function<void(Index set, std::span<const double>)>& visit) const;

 private:
  class Tile;

  enum class SetKind : std::uint8_t { uninformative, one_success, one_failure, general };
  struct Set {
    Index first;
    Index size;
    SetKind kind;
    Index single_row;  // That of the one success or failure, counted from `first`.
  };

  kernels::BinomialCounts<double> get_counts(const Set& set) const {
    return {.successes = counts_.successes + set.first,
            .failures = counts_.failures + set.first,
            .row_count = set.size,
            .is_binary = counts_.is_binary};
  }

  GlmLikelihood unconditional_;
  kernels::BinomialCounts<double> counts_;
  std::vector<Set> sets_;
  DensityTraits traits_;
};

// Subtracts from each set's rows the one of highest priority, which leaves the likelihood
// unchanged.
void subtract_reference_rows(Eigen::Ref<Matrix> columns, std::span<const Index> set_offsets,
                             VectorView priorities);

}  // namespace logitcore
