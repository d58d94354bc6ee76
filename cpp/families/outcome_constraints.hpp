#pragma once

#include <bitset>
#include <cstdint>
#include <vector>

#include "base/index.hpp"
#include "kernels/polytomous.hpp"

namespace logitcore {

using Mask = std::vector<std::uint8_t>;

// A constraint is a candidate for separation once its alternative has a probability below this.
constexpr double extreme_probability = 1e-3;

// A shift is a change in a row's predictors that the coefficients of one column can make: it raises
// one level, one threshold, or all parallel logits.
using ShiftSet = std::bitset<kernels::max_levels>;

// A contrast of a row's linear predictors, in which its likelihood is non-decreasing. It compares
// the outcome with one alternative: the other class, another level, or the levels beyond a
// threshold.
struct ConstraintType {
  struct Term {
    Index predictor;
    double coefficient;
  };

  std::vector<Term> contrast{};  // NOLINT(readability-redundant-member-init)
  double threshold = 0;          // The contrast at which the alternative has `extreme_probability`.
  ShiftSet rising{};             // NOLINT(*-member-init): The shifts that increase the contrast.
  ShiftSet falling{};            // NOLINT(*-member-init): A shift in both sets must be zero.
};

// The constraints that a separating direction satisfies. Constraint `row * slot_count + slot` has
// the type `levels[row] * slot_count + slot`. A parameter that is in no constraint is aliased.
struct OutcomeConstraints {
  Index slot_count;
  Index shift_count;
  std::vector<ConstraintType> types;
  std::vector<std::uint8_t> levels;  // By padded row.
  Mask is_active;                    // By constraint. False in padding and in unused slots.

  const ConstraintType& get_type(Index row, Index slot) const {
    return types[levels[row] * slot_count + slot];
  }
};

}  // namespace logitcore
