#include "regularization/updatable_cholesky.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/cholesky.hpp"

namespace logitcore {

void UpdatableCholesky::factorize(Matrix matrix, ExecutionContext& context) {
  size_ = matrix.rows();
  lower_ = Cholesky(std::move(matrix), context).lower();
}

void UpdatableCholesky::reserve(Index size) {
  if (size <= lower_.rows()) return;
  const Index capacity = size + size / 8 + 16;
  Matrix larger(capacity, capacity);
  for (Index j = 0; j < size_; ++j)
    larger.col(j).segment(j, size_ - j) = lower_.col(j).segment(j, size_ - j);
  lower_ = std::move(larger);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): `solveInPlace` modifies it.
void UpdatableCholesky::append(Vector off_diagonal, double diagonal, double min_pivot) {
  reserve(size_ + 1);
  lower_.topLeftCorner(size_, size_).triangularView<Eigen::Lower>().solveInPlace(off_diagonal);
  lower_.row(size_).head(size_) = off_diagonal;
  lower_(size_, size_) = std::sqrt(std::max(min_pivot, diagonal - off_diagonal.squaredNorm()));
  ++size_;
}

// Givens rotations add the removed column's outer product to the trailing block, which moves up and
// to the left as it is rotated.
void UpdatableCholesky::remove(Index index) {
  Vector removed = lower_.col(index).segment(index + 1, size_ - index - 1);
  for (Index j = 0; j < index; ++j)
    std::copy(&lower_(index, j) + 1, &lower_(0, j) + size_, &lower_(index, j));
  --size_;
  for (Index j = index; j < size_; ++j) {
    const double* source = &lower_(j + 1, j + 1);
    double* target = &lower_(j, j);
    double* rest = &removed[j - index];
    const double length = std::sqrt(source[0] * source[0] + rest[0] * rest[0]);
    const double cosine = source[0] / length, sine = rest[0] / length;
    for (Index i = 0; i < size_ - j; ++i) {
      const double first = source[i], second = rest[i];
      target[i] = cosine * first + sine * second;
      rest[i] = cosine * second - sine * first;
    }
  }
}

void UpdatableCholesky::solve(Vector& right_side) const {
  const auto lower = lower_.topLeftCorner(size_, size_);
  lower.triangularView<Eigen::Lower>().solveInPlace(right_side);
  lower.transpose().triangularView<Eigen::Upper>().solveInPlace(right_side);
}

}  // namespace logitcore
