#pragma once

#include <vector>

#include "base/aligned.hpp"
#include "base/dense.hpp"
#include "base/random.hpp"

namespace logitcore {

// A few parameter vectors, one per column, with the zero padding that the kernels need.
class Points {
 public:
  using View = Eigen::Map<Matrix, Eigen::Aligned64, Eigen::OuterStride<>>;

  Points(Index size, Index count);

  View view() { return {storage_.data(), size_, count_, Eigen::OuterStride<>(stride_)}; }
  auto col(Index i) { return Eigen::Map<Vector, Eigen::Aligned64>(&storage_[i * stride_], size_); }
  // All values as one array, padding included.
  auto flatten() {
    return Eigen::Map<Eigen::ArrayXd, Eigen::Aligned64>(storage_.data(), stride_ * count_);
  }

 private:
  Index size_;
  Index count_;
  Index stride_;
  Buffer<double> storage_;
};

inline void fill_normal(Eigen::Ref<Vector> values, Random& random) {
  random.fill_normal(std::span(values.data(), values.size()));
}

// The Gaussian theta = mean + R u, for standard normal u and upper triangular R. Samplers work in
// the whitened coordinates u, where a well-approximated posterior is isotropic.
class Gaussian {
 public:
  Gaussian(Vector mean, const Matrix& covariance_factor);
  Gaussian(const Gaussian& other) : Gaussian(other.mean_, other.covariance_factor()) {}
  Gaussian(Gaussian&&) = default;
  Gaussian& operator=(Gaussian&&) = default;

  Index dimension() const { return mean_.size(); }
  const Vector& mean() const { return mean_; }
  Eigen::Map<const Matrix, 0, Eigen::OuterStride<>> covariance_factor() const;

  // theta = mean + R u.
  void unwhiten(Points& u, Points& theta) const;
  // out += R' gradient, which turns a gradient by theta into one by u.
  void add_whitened_gradient(Points& gradient, Points& out) const;
  // The u of each column.
  Matrix whiten(MatrixView thetas) const;

 private:
  Vector mean_;
  Index stride_;
  Buffer<double> storage_;  // R, then the mean
  std::vector<const double*> columns_;
};

}  // namespace logitcore
