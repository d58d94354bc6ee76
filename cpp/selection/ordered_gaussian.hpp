#pragma once

#include <span>
#include <vector>

#include "base/dense.hpp"

namespace logitcore {

// The function exp(shift' x - x' M x / 2) of a list of parameters that grows and shrinks at its
// end, and a point x. With M = L L' they are held as L, the whitened mean m = L^-1 shift, and noise
// = L' x - m.
//
// The noise is standard normal if x is drawn from that Gaussian, and stays so when the list is
// truncated, or is extended with independent noise. So the point is updated on every change of
// model, at a cost quadratic in the model's size.
class OrderedGaussian {
 public:
  Index size() const { return std::ssize(parameters_); }
  std::span<const Index> parameters() const { return parameters_; }
  auto noise() { return noise_.head(size()); }

  // Copies only the entries in use.
  void assign(const OrderedGaussian& other);

  // `row` holds M's entries with the earlier parameters, then the diagonal one, and is overwritten.
  // If rounding leaves no pivot, whatever depends on the new parameter is NaN.
  void append(Index parameter, Eigen::Ref<Vector> row, double shift);
  void truncate(Index size) { parameters_.resize(size); }
  // Reorders the list, which changes neither the function nor the point.
  void move_to_end(Index parameter);

  // The contribution of the parameters from index `first` on to the logarithm of the integral,
  // apart from log(2 pi) / 2 each.
  double compute_log_integral(Index first) const;
  // The exponent at the point.
  double compute_exponent() const;

  // Of `theta`, these use only the listed parameters.
  void read_point(VectorView theta);
  void write_point(Eigen::Ref<Vector> theta);

 private:
  void reserve(Index count);

  std::vector<Index> parameters_;
  Matrix lower_;
  Vector inverse_diagonal_;
  Vector whitened_mean_;
  Vector noise_;
  Vector point_;
};

}  // namespace logitcore
