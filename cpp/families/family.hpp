#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include "design/row_range.hpp"
#include "families/outcome_constraints.hpp"
#include "kernels/kernels.hpp"

namespace logitcore {

using kernels::Information;
using kernels::Link;

// All rows of a parallel cumulative family. Each depends on only the two logits around its level.
struct CumulativeOutcomes {
  const Link* link;
  kernels::PolytomousOutcomes<double> levels;
};

// Each row's Taylor series: see `kernels::Link::expand_rows`.
struct RowExpansion {
  std::function<double(RowRange rows, const double* eta, float* series)> expand;
  kernels::SeriesLimits limits;
};

class Family;

// The outcomes that remain once some constraints are infinite.
struct FamilyLimit {
  std::shared_ptr<const Family> family;
  // By padded row: the sign of a binomial row's predictor, or `kernels::Logits`' signs.
  Matrix infinite_signs;
  std::optional<std::vector<Index>> rows;  // Those of `family`, unless it keeps all.
};

// A bound on each row's third derivative along a line, which subsampling requires.
struct ThirdDerivativeBound {
  Matrix contrasts;  // Each row is a linear function of the predictors.
  // out[i] bounds the magnitude of the third derivative by t of row i's log likelihood at
  // eta + t v, for |t| <= radius. `limits` has a vector per contrast, which bounds that of v.
  std::function<void(RowRange rows, const double* eta, const double* limits, double radius,
                     double* out)>
      evaluate;
};

// The outcomes, and their distribution given each row's linear predictors. For a block of rows,
// predictor k and its score start at element k * rows.count; the weights of the pair (k, l <= k)
// start at (k (k + 1) / 2 + l) * rows.count.
class Family {
 public:
  virtual ~Family() = default;

  virtual Index predictor_count() const = 0;
  // How many unweighted, single observations the rows represent.
  virtual double observation_count() const = 0;
  // False if the weights of the pair (k, l <= k) are always zero.
  virtual bool has_cross_weights(Index /*k*/, Index /*l*/) const { return true; }

  virtual double log_likelihood(RowRange rows, const double* eta) const = 0;
  // The same, with the scores and, unless `weight` is null, the information. `score` may be `eta`.
  virtual double differentiate(RowRange rows, const double* eta, Information information,
                               double* score, double* weight) const = 0;
  virtual void row_log_likelihoods(RowRange rows, const double* eta, double* out) const = 0;

  // A copy of these rows, padded to `padded_count`.
  virtual std::unique_ptr<Family> gather_rows(RowSelection rows, Index padded_count) const = 0;

  // A function that overwrites the predictors with their scores, in single precision.
  virtual std::function<void(RowRange, float*)> make_score_float32() const = 0;

  // These two are for the test for separation.
  virtual OutcomeConstraints list_constraints() const {
    throw std::invalid_argument("the family has no test for separation");
  }
  // `rates` are those of the predictors along a direction that separates the constraints
  // `is_separated`, in units of their rounding error, with a row per padded row.
  virtual FamilyLimit compute_limit(const Mask& /*is_separated*/, MatrixView /*rates*/) const {
    throw std::invalid_argument("the family has no test for separation");
  }
  // Whether some coefficients would give a row a negative probability.
  virtual bool can_cross() const { return false; }
  virtual bool is_binomial() const { return false; }
  // The intercept that, with the unpadded `offset`, fits the overall event rate.
  virtual double compute_null_intercept(VectorView /*offset*/) const {
    throw std::invalid_argument("a single intercept requires a binomial family");
  }

  // Empty unless the family is cumulative and parallel, with finite logits.
  virtual std::optional<CumulativeOutcomes> cumulative_outcomes() const { return {}; }

  // For Jeffreys' prior: see `kernels::Link::weight_slope`.
  virtual void differentiate_weights(RowRange /*rows*/, const double* /*eta*/, double* /*slope*/,
                                     double* /*concavity*/) const {
    throw std::invalid_argument("Jeffreys' prior requires a binomial family");
  }
  // For Firth's restarts: a copy in which `row` has no observations.
  virtual std::shared_ptr<const Family> exclude_row(Index /*row*/) const {
    throw std::invalid_argument("Firth's penalty requires a binomial family");
  }
  // All rows' counts if they are binomial with the canonical (logit) link, as Pólya-Gamma
  // augmentation, the float32 Metropolis test and the bounds on submodels require.
  virtual std::optional<kernels::BinomialCounts<double>> logistic_counts() const { return {}; }
  // Empty where unsupported.
  virtual std::optional<RowExpansion> make_row_expansion() const { return {}; }
  virtual std::optional<ThirdDerivativeBound> make_third_derivative_bound() const { return {}; }
};

}  // namespace logitcore
