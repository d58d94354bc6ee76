#pragma once

#include <span>
#include <vector>

#include "base/random.hpp"
#include "subsampling/control_variates.hpp"
#include "subsampling/row_expansions.hpp"

namespace logitcore {

// The sum of the logarithms of numbers near 1, with few calls of `log`.
double sum_logs(std::span<const double> factors);

// One thread's access to the remainders of random rows.
class RemainderSampler {
 public:
  explicit RemainderSampler(const ControlVariates& control_variates) : source_(control_variates) {}

  // Draws each row Poisson(`scale` rate) times, and evaluates those rows at centre + `step`.
  // `scale` is at least the cube of that point's distance. If the rows' directions are stored,
  // they give each row a tighter bound at this point, which replaces `scale` rate throughout.
  void draw_rows(VectorView step, double scale, Random& random);
  // The same with the means scale rate + r_i, which is the rows' distribution given the point in a
  // chain that weights each point by the product of `factors()`.
  void draw_tilted_rows(VectorView step, double scale, Random& random);

  std::span<const Index> rows() const { return rows_; }
  // For each drawn row, 1 + r_i / (scale rate). Their product has the mean exp(sum of all r_i).
  std::span<const double> factors() const { return {factors_.data(), rows_.size()}; }
  double sum_log_factors() const { return sum_logs(factors()); }

 private:
  void thin_rows(VectorView step, Random& random);
  void evaluate_rows(VectorView step, double scale);

  const ControlVariates& source_;
  std::vector<Index> rows_;
  std::vector<double> bound_fractions_;  // For each drawn row, its bound over `scale` rate.
  RowDirections::Probe probe_;
  Buffer<double> factors_;
  Matrix points_;
  Scratch<double> eta_;
  Scratch<double> tile_;
  RowExpansions expansions_;
};

// 1 + remainder / bound. In a sanitizer build, it throws if the bound does not hold.
double compute_poisson_factor(double remainder, double bound);

}  // namespace logitcore
