#pragma once

#include <tuple>
#include <vector>

#include "bindings/arrays.hpp"
#include "mixed/random_term.hpp"

namespace logitcore::bindings {

// Python's list of (codes, level_count, covariates).
using PyRandomTerms = std::vector<std::tuple<Array<Index>, Index, Matrix>>;

inline std::vector<RandomTerm> read_random_terms(const PyRandomTerms& terms, Index row_count) {
  check_argument(!terms.empty(), "expected at least one random term");
  std::vector<RandomTerm> result;
  for (const auto& [array, level_count, covariates] : terms) {
    const auto codes = view_array(array);
    check_argument(array.size() == row_count && covariates.rows() == row_count,
                   "expected a code and covariates per row");
    check_argument(covariates.cols() > 0, "expected at least one covariate per random term");
    check_indices(codes, level_count, "expected codes below level_count");
    result.push_back({.codes = {codes.begin(), codes.end()},
                      .level_count = level_count,
                      .covariates = covariates});
  }
  return result;
}

}  // namespace logitcore::bindings
