#include "regularization/smooth_loss.hpp"

#include <algorithm>
#include <vector>

#include "base/parallel.hpp"

namespace logitcore {
namespace {

// The cost of the likelihood's kernel, per row and predictor.
constexpr double row_cost = 25;
// It far exceeds the likelihood's curvature, so each update of the multipliers gains two digits.
constexpr double augmentation_weight = 100;

// A pass works on segments of rows whose entries stay in cache between its two products.
Index choose_segment_height(Index height, EntryCounts counts) {
  constexpr double max_segment_entries = 1 << 17, min_column_entries = 128;
  constexpr double max_count = 1024;
  double count =
      (counts.dense + counts.sparse + 4.0 * static_cast<double>(height)) / max_segment_entries;
  // Each sparse column is searched once per segment.
  if (counts.sparse_column_count > 0) {
    count = std::min(count, (counts.sparse + counts.dense / EntryCounts::sparse_entry_cost) /
                                counts.sparse_column_count / min_column_entries);
  }
  const auto segment_count = static_cast<Index>(std::clamp(count, 1.0, max_count));
  return std::max(2 * block_rows, kernels::pad_count(height / segment_count + 1));
}

}  // namespace

// Some columns of one predictor, with the dense ones arranged for the kernels.
class SmoothLoss::ColumnGroup {
 public:
  void append(Index coordinate, const ColumnView& column) {
    if (column.is_dense) {
      dense_.pointers.push_back(column.values);
      dense_coordinates_.push_back(coordinate);
    } else {
      sparse_.push_back(column);
      sparse_coordinates_.push_back(coordinate);
    }
  }
  Index size() const { return dense_.count() + std::ssize(sparse_); }

  // out = X point + offset on `rows`. `offset` may be null. Both cover all rows.
  void multiply(RowRange rows, const Vector& point, const double* offset, double* out) const {
    std::vector<double> coefficients(dense_.count() + 1);
    for (Index j = 0; j < dense_.count(); ++j) coefficients[j] = point[dense_coordinates_[j]];
    dense_.multiply(rows, kernels::view_vector<const double>(coefficients.data()),
                    offset != nullptr ? offset + rows.first : nullptr,
                    kernels::view_vector(out + rows.first));
    for (Index j = 0; j < std::ssize(sparse_); ++j)
      add_sparse_column(read_sparse(j, rows), point[sparse_coordinates_[j]], out);
  }

  // sums += X' vector on `rows`, in the order that `scatter` reads.
  void add_transpose_product(RowRange rows, const double* vector, double* sums) const {
    kernels::get_linear_kernels<double>().transpose_multiply(
        dense_.slice(rows, 0, dense_.count()), kernels::view_vector(vector + rows.first),
        kernels::view_vector(sums));
    sums += dense_.count();
    for (Index j = 0; j < std::ssize(sparse_); ++j)
      sums[j] += compute_sparse_dot(read_sparse(j, rows), vector);
  }

  void scatter(const double* sums, double scale, Vector& out) const {
    for (const Index coordinate : dense_coordinates_) out[coordinate] = scale * *sums++;
    for (const Index coordinate : sparse_coordinates_) out[coordinate] = scale * *sums++;
  }

 private:
  ColumnView read_sparse(Index j, RowRange rows) const {
    constexpr Index prefetch_distance = 3;
    if (j + prefetch_distance < std::ssize(sparse_)) sparse_[j + prefetch_distance].prefetch();
    return sparse_[j].slice(rows);
  }

  DenseColumns<double> dense_;
  Coordinates dense_coordinates_;
  std::vector<ColumnView> sparse_;
  Coordinates sparse_coordinates_;
};

SmoothLoss::SmoothLoss(const PathProblem& problem, const Outcomes& outcomes,
                       ExecutionContext& context)
    : problem_(problem),
      outcomes_(outcomes),
      context_(context),
      row_weights_(outcomes.is_multinomial() ? outcomes.compute_row_weights() : Vector()),
      predictors_(problem.design.row_count(), problem.predictor_count),
      scores_(predictors_),
      curvatures_(predictors_),
      residuals_(Vector::Zero(problem.constraints.row_count())),
      multipliers_(residuals_) {}

double SmoothLoss::evaluate(std::span<const Index> coordinates, const Vector& point,
                            Vector& gradient) {
  const Index predictor_count = problem_.predictor_count, height = problem_.design.row_count();
  std::vector<ColumnGroup> groups(predictor_count), nonzero_groups(predictor_count);
  problem_.for_each_column(coordinates, [&](Index k, Index coordinate, const ColumnView& column) {
    groups[k].append(coordinate, column);
    if (point[coordinate] != 0) nonzero_groups[k].append(coordinate, column);
  });
  const double* offset = problem_.offset.empty() ? nullptr : problem_.offset.data();
  const Index segment_height = choose_segment_height(height, {problem_, coordinates});
  // A column per segment: its log likelihood, and then its products.
  Matrix sums =
      Matrix::Zero(1 + std::ssize(coordinates), (height + segment_height - 1) / segment_height);
  parallel_for(context_, sums.cols(), [&](Index segment) {
    context_.throw_if_cancelled();
    const Index first = segment * segment_height;
    const RowRange rows{.first = first, .count = std::min(segment_height, height - first)};
    for (Index k = 0; k < predictor_count; ++k)
      nonzero_groups[k].multiply(rows, point, offset, predictors_[k].data());
    double* out = sums.col(segment).data();
    *out++ = outcomes_.differentiate(rows, predictors_.view(), scores_.view(), curvatures_.view());
    for (Index k = 0; k < predictor_count; out += groups[k++].size())
      groups[k].add_transpose_product(rows, scores_[k].data(), out);
  });
  for (Index segment = 1; segment < sums.cols(); ++segment) sums.col(0) += sums.col(segment);

  const double scale = -1 / outcomes_.total_weight();
  const double* totals = sums.data();
  log_likelihood_ = *totals++;
  for (Index k = 0; k < predictor_count; totals += groups[k++].size())
    groups[k].scatter(totals, scale, gradient);
  const double augmentation = evaluate_constraints(point);
  add_constraint_gradients(coordinates, gradient);
  return scale * log_likelihood_ + augmentation;
}

void SmoothLoss::compute_gradients(std::span<const Index> coordinates, Vector& gradient) const {
  constexpr double task_cost = 1 << 20;
  const auto size = std::ssize(coordinates);
  const double cost = EntryCounts(problem_, coordinates).estimate_product_cost();
  const Index task_count = std::min(1 + size / 4, 1 + static_cast<Index>(cost / task_cost));
  parallel_for(context_, task_count, [&](Index task) {
    context_.throw_if_cancelled();
    const Index first = size * task / task_count, end = size * (task + 1) / task_count;
    std::vector<ColumnGroup> groups(problem_.predictor_count);
    problem_.for_each_column(coordinates.subspan(first, end - first),
                             [&](Index k, Index coordinate, const ColumnView& column) {
                               groups[k].append(coordinate, column);
                             });
    for (Index k = 0; k < problem_.predictor_count; ++k) {
      std::vector<double> sums(groups[k].size());
      groups[k].add_transpose_product(problem_.design.all_rows(), scores_[k].data(), sums.data());
      groups[k].scatter(sums.data(), -1 / outcomes_.total_weight(), gradient);
    }
  });
  add_constraint_gradients(coordinates, gradient);
}

double SmoothLoss::estimate_evaluation_cost(std::span<const Index> coordinates) const {
  return 2 * EntryCounts(problem_, coordinates).estimate_product_cost() +
         row_cost * static_cast<double>(problem_.design.row_count() * problem_.predictor_count);
}

Vector SmoothLoss::compute_hessian_weights(const RowVectors& curvatures, Index k, Index l) const {
  const double scale = 1 / outcomes_.total_weight();
  if (!outcomes_.is_multinomial()) return scale * curvatures[0];
  return scale * row_weights_.array() * curvatures[k].array() *
         ((k == l ? 1.0 : 0.0) - curvatures[l].array());
}

void SmoothLoss::enable_constraints() {
  if (problem_.has_constraints()) constraint_weight_ = augmentation_weight;
}

bool SmoothLoss::update_multipliers(double tolerance) {
  if (constraint_weight_ == 0 || residuals_.lpNorm<Eigen::Infinity>() <= tolerance) return false;
  multipliers_ += residuals_;
  return true;
}

double SmoothLoss::evaluate_constraints(const Vector& point) {
  if (constraint_weight_ == 0) return 0;
  constraint_gradient_.setZero(point.size());
  for (Index row = 0; row < residuals_.size(); ++row) {
    residuals_[row] = 0;
    problem_.constraints.for_each_in_row(
        row, [&](Index coordinate, double value) { residuals_[row] += value * point[coordinate]; });
    const double force = constraint_weight_ * (residuals_[row] + multipliers_[row]);
    problem_.constraints.for_each_in_row(row, [&](Index coordinate, double value) {
      constraint_gradient_[coordinate] += value * force;
    });
  }
  return constraint_weight_ / 2 * (residuals_ + multipliers_).squaredNorm();
}

void SmoothLoss::add_constraint_gradients(std::span<const Index> coordinates,
                                          Vector& gradient) const {
  if (constraint_weight_ == 0) return;
  for (const Index coordinate : coordinates) {
    if (coordinate >= problem_.coefficient_count()) gradient[coordinate] = 0;
    gradient[coordinate] += constraint_gradient_[coordinate];
  }
}

}  // namespace logitcore
