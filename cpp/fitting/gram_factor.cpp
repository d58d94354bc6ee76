#include "fitting/gram_factor.hpp"

#include <cmath>
#include <utility>

#include "linalg/products.hpp"

namespace logitcore {

GramFactor::GramFactor(BorderedMatrix gram, const Vector& min_ratios, const Vector& min_squares,
                       ExecutionContext& context)
    : gram_(std::move(gram)),
      partition_(gram_.partition ? gram_.partition
                                 : std::make_shared<Partition>(Indices(), gram_.size())),
      lower_(gram_.corner) {
  if (const DesignMatrix* border = gram_.border.get()) {
    inverse_diagonal_.setZero(border->row_count());
    for (Index k = 0; k < gram_.diagonal.size(); ++k) {
      if (gram_.diagonal[k] > min_squares[partition_->eliminated[k]]) {
        inverse_diagonal_[k] = 1 / gram_.diagonal[k];
      } else {
        zero_columns_.push_back(partition_->eliminated[k]);
        min_pivot_ = 0;
      }
    }
    const Vector weights = -inverse_diagonal_;
    for_each_block(border->all_rows(), context, [&](RowRange rows) {
      border->add_gram(rows, *border, weights.data() + rows.first, lower_.data(), lower_.rows());
    });
  }
  const std::span retained(partition_->retained);
  factorize(min_ratios(retained), min_squares(retained), context);
}

void GramFactor::factorize(const Vector& min_ratios, const Vector& min_squares,
                           ExecutionContext& context) {
  constexpr Index panel_width = 64;
  const Index size = position_count();
  for (Index j = 0; j < size; ++j) {
    const Index first = j / panel_width * panel_width;
    if (j == first && accepted_end_ > 0) {
      const Index width = std::min(panel_width, size - j);
      add_product(-1, lower_.block(j, 0, size - j, accepted_end_),
                  lower_.block(j, 0, width, accepted_end_), lower_.block(j, j, size - j, width),
                  Entries::all, context);
    }
    auto column = lower_.col(j).tail(size - j);
    column.noalias() -= lower_.block(j, first, size - j, j - first) *
                        lower_.row(j).segment(first, j - first).transpose();
    const double pivot = column[0], diagonal = get_squared_norm(j);
    min_pivot_ = std::min(min_pivot_, diagonal > 0 ? pivot / diagonal : 0);
    if (pivot > std::max(min_ratios[j] * diagonal, min_squares[j])) {
      column /= std::sqrt(pivot);
      accepted_end_ = j + 1;
    } else {
      column.setZero();
      column[0] = HUGE_VAL;
      suspect_positions_.push_back(j);
    }
  }
}

Vector GramFactor::solve(VectorView right_side, Index end, ExecutionContext& context) const {
  const std::span eliminated(partition_->eliminated), retained(partition_->retained);
  Vector part = right_side(retained), padded = inverse_diagonal_;
  if (gram_.border) {
    padded.head(eliminated.size()).array() *= right_side(eliminated).array();
    part -= gram_.border->transpose_matvec(padded.data(), context);
  }
  const Index count = std::min(end, accepted_end_);
  const auto lower = lower_.topLeftCorner(count, count).triangularView<Eigen::Lower>();
  lower.solveInPlace(part.head(count));
  lower.transpose().solveInPlace(part.head(count));
  part.tail(part.size() - count).setZero();

  Vector solution(right_side.size());
  solution(retained) = part;
  if (gram_.border) {
    Vector products(padded.size());
    gram_.border->multiply(part, nullptr, products.data(), context);
    solution(eliminated) =
        (padded - inverse_diagonal_.cwiseProduct(products)).head(eliminated.size());
  }
  return solution;
}

Vector GramFactor::compute_residual_combination(Index position, ExecutionContext& context) const {
  Vector products = Vector::Zero(gram_.size());
  products(std::span(partition_->retained).first(position)) =
      gram_.corner.row(position).head(position).transpose();
  if (gram_.border) {
    gram_.border->for_each_entry(
        position, [&](Index k, double value) { products[partition_->eliminated[k]] = value; });
  }
  Vector combination = -solve(products, position, context);
  combination[get_column(position)] = 1;
  return combination;
}

}  // namespace logitcore
