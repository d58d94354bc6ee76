#pragma once

#include <vector>

#include "design/design_matrix.hpp"
#include "linalg/bordered_cholesky.hpp"

namespace logitcore {

// The variance x' C x of each row's linear predictor, under a covariance C of the coefficients.
// A row with few entries reads them from C, and any other is multiplied by C's factor.
class RowVariances {
 public:
  // Both references must outlive this object. Reading C squares the condition number, and so is
  // done only if `is_well_conditioned`.
  RowVariances(const DesignMatrix& design, const CovarianceFactor& factor, bool is_well_conditioned,
               ExecutionContext& context);

  // In multiplications per row.
  double cost() const { return cost_; }
  void compute_block(RowRange rows, Scratch<double>& scratch, double* out) const;
  Vector compute_all(ExecutionContext& context) const;

 private:
  void tabulate_covariance(ExecutionContext& context);
  void read_covariance(RowRange rows, double* out) const;

  const DesignMatrix& design_;
  const CovarianceFactor& factor_;
  double cost_;
  // C without the entries between two eliminated coefficients, which share no row. It is empty
  // unless rows read it.
  Matrix covariance_;  // A row per retained coefficient, a column per coefficient.
  Vector diagonal_;    // Of C.
  std::vector<Index> retained_indices_;  // Each coefficient's row of `covariance_`, or -1.
};

}  // namespace logitcore
