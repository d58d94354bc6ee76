#include "mcmc/gaussian.hpp"

#include <algorithm>
#include <utility>

#include "kernels/access.hpp"

namespace logitcore {
namespace {

// R is processed in bands of this width, so that most of its zeros are skipped.
constexpr Index band_width = 32;

}  // namespace

Points::Points(Index size, Index count)
    : size_(size), count_(count), stride_(kernels::pad_count(size)), storage_(stride_ * count) {}

Gaussian::Gaussian(Vector mean, const Matrix& covariance_factor)
    : mean_(std::move(mean)),
      stride_(kernels::pad_count(dimension())),
      storage_(stride_ * (dimension() + 1)) {
  Eigen::Map<Matrix>(storage_.data(), stride_, dimension() + 1).topRows(dimension())
      << covariance_factor,
      mean_;
  for (Index j = 0; j <= dimension(); ++j) columns_.push_back(storage_.data() + j * stride_);
}

Eigen::Map<const Matrix, 0, Eigen::OuterStride<>> Gaussian::covariance_factor() const {
  return {storage_.data(), dimension(), dimension(), Eigen::OuterStride<>(stride_)};
}

void Gaussian::unwhiten(Points& u, Points& theta) const {
  const Index count = u.view().cols();
  for (Index first = 0; first < dimension(); first += band_width) {
    kernels::get_linear_kernels<double>().multiply(
        {.data = columns_.data() + first,
         .count = dimension() - first,
         .first_row = first,
         .row_count = std::min(band_width, stride_ - first)},
        {.data = u.view().data() + first, .count = count, .stride = stride_},
        columns_.back() + first,
        {.data = theta.view().data() + first, .count = count, .stride = stride_});
  }
}

void Gaussian::add_whitened_gradient(Points& gradient, Points& out) const {
  const Index count = out.view().cols();
  for (Index first = 0; first < dimension(); first += band_width) {
    kernels::get_linear_kernels<double>().transpose_multiply(
        {.data = columns_.data() + first,
         .count = std::min(band_width, dimension() - first),
         .first_row = 0,
         .row_count = std::min(first + band_width, stride_)},
        {.data = gradient.view().data(), .count = count, .stride = stride_},
        {.data = out.view().data() + first, .count = count, .stride = stride_});
  }
}

Matrix Gaussian::whiten(MatrixView thetas) const {
  Matrix u = thetas.colwise() - mean_;
  covariance_factor().triangularView<Eigen::Upper>().solveInPlace(u);
  return u;
}

}  // namespace logitcore
