#include "selection/collinear_groups.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/parallel.hpp"
#include "selection/model_space.hpp"

namespace logitcore {
namespace {

constexpr Index batch_size = 128;
constexpr Index max_cached_correlations = Index{1} << 25;
// With many rows, a weaker partial correlation is significant but masks no effect.
constexpr double min_squared_correlation = 0.01;
// Below this fraction of its variance, a residual is single-precision rounding error.
constexpr float min_residual_variance = 1e-5F;

// Those of the first predictor, in which every term has columns. They sum to 1.
Vector compute_iwls_weights(const GlmLikelihood& likelihood, VectorView point,
                            const ExecutionContext& context) {
  const Submodel model = likelihood.drop_zero_parameters(point);
  Vector weights(likelihood.row_count());
  Scratch<double> scratch;
  for_each_block(likelihood.design(0).all_rows(), context, [&](RowRange block) {
    const auto rows = model.likelihood.differentiate_rows(model.thetas.col(0), block,
                                                          Information::expected, scratch);
    std::copy_n(rows.weights, block.count, &weights[block.first]);
  });
  return weights / weights.sum();
}

// The weighted correlation matrix of a design's columns. If it is too large to cache, its columns
// are computed on demand.
class Correlations {
 public:
  Correlations(const DesignMatrix& design, Vector weights, ExecutionContext& context)
      : design_(design),
        weights_(std::move(weights)),
        means_(design.transpose_matvec(weights_.data(), context)),
        inverse_sds_(Vector::Zero(design.column_count())) {
    const Index size = design.column_count();
    Vector mean_squares = Vector::Zero(size);
    for_each_block(design.all_rows(), context, [&](RowRange block) {
      design.add_gram_diagonal(block, &weights_[block.first], mean_squares.data());
    });
    for (Index j = 0; j < size; ++j) {
      const double variance = mean_squares[j] - means_[j] * means_[j];
      if (variance > 1e-12 * mean_squares[j]) inverse_sds_[j] = 1 / std::sqrt(variance);
    }
    if (size * size > max_cached_correlations) return;
    cache_.resize(size, size);
    for (Index first = 0; first < size; first += batch_size) {
      const Index count = std::min(batch_size, size - first), remaining = size - first - count;
      const Eigen::MatrixXf block = compute_columns(make_index_range(first, count), first, context);
      cache_.block(first, first, size - first, count) = block;
      cache_.block(first, first + count, count, remaining) =
          block.bottomRows(remaining).transpose();
    }
  }

  Eigen::MatrixXf get_columns(const std::vector<Index>& columns, ExecutionContext& context) const {
    if (cache_.size() == 0) return compute_columns(columns, 0, context);
    return cache_(Eigen::all, columns);
  }

 private:
  Eigen::MatrixXf compute_columns(const std::vector<Index>& columns, Index first_row,
                                  ExecutionContext& context) const {
    const Index height = design_.column_count() - first_row;
    const Index entry_count = height * std::ssize(columns);
    const DesignMatrix selected = design_.select_columns(columns);
    const DesignMatrix trailing = design_.select_columns(make_index_range(first_row, height));
    const auto add_block = [&](RowRange block, Scratch<double>&, double* sums) {
      trailing.add_gram(block, selected, weights_.data() + block.first, sums, height);
    };
    const Vector products = sum_over_blocks(design_.row_count(), static_cast<double>(entry_count),
                                            entry_count, context, add_block);
    Eigen::MatrixXf result(height, selected.column_count());
    for (Index k = 0; k < selected.column_count(); ++k) {
      const auto covariances =
          products.segment(k * height, height) - means_[columns[k]] * means_.tail(height);
      result.col(k) =
          (covariances.cwiseProduct(inverse_sds_.tail(height)) * inverse_sds_[columns[k]])
              .cast<float>();
    }
    return result;
  }

  const DesignMatrix& design_;
  Vector weights_;
  Vector means_;
  Vector inverse_sds_;  // 0 for a constant column.
  Eigen::MatrixXf cache_;
};

// Forward selection of predictors for one column, by a partial Cholesky factorisation.
class ForwardRegression {
 public:
  ForwardRegression(Index response, Index column_count)
      : columns_{response}, variances_(Eigen::ArrayXf::Ones(column_count)) {}

  // The response, then the selected predictors.
  const std::vector<Index>& get_columns() const { return columns_; }

  // `correlations` are those of the last column of `get_columns()`. Selects the predictor with the
  // largest squared partial correlation and returns true, if that exceeds `threshold`.
  bool select_predictor(Eigen::ArrayXf correlations, double threshold) {
    const Index response = columns_.front(), last = columns_.back();
    if (last == response) {
      covariances_ = std::move(correlations);
    } else {
      for (const auto& factor : factors_) correlations -= factor[last] * factor;
      const auto& factor = factors_.emplace_back(correlations / std::sqrt(variances_[last]));
      covariances_ -= factor[response] * factor;
      variances_ -= factor.square();
    }
    if (!(variances_[response] > min_residual_variance)) return false;

    Eigen::ArrayXf explained = covariances_.square() / variances_.max(min_residual_variance);
    explained(columns_) = 0;
    const float largest = explained.maxCoeff();
    if (!(largest > threshold * variances_[response])) return false;
    columns_.push_back(std::ranges::find(explained, largest) - explained.begin());
    return true;
  }

 private:
  std::vector<Index> columns_;
  std::vector<Eigen::ArrayXf> factors_;
  // Given the selected predictors: each column's variance, and its covariance with the response.
  Eigen::ArrayXf variances_;
  Eigen::ArrayXf covariances_;
};

// Sets `groups[j]` to the columns of the forward regression of each column j of one batch.
void regress_batch(Index batch, std::span<ParameterGroup> groups, const Correlations& correlations,
                   double threshold, Index max_group_size, ExecutionContext& context) {
  const Index first = batch * batch_size, column_count = std::ssize(groups);
  std::vector<Index> last_columns =
      make_index_range(first, std::min(batch_size, column_count - first));
  std::vector<ForwardRegression> active;
  active.reserve(last_columns.size());
  for (const Index j : last_columns) active.emplace_back(j, column_count);
  for (Index size = 1; size < max_group_size && !active.empty(); ++size) {
    context.throw_if_cancelled();
    const Eigen::MatrixXf block =
        correlations.get_columns(std::exchange(last_columns, {}), context);
    std::vector<ForwardRegression> extended;
    for (Index k = 0; k < block.cols(); ++k) {
      if (!active[k].select_predictor(block.col(k), threshold)) continue;
      const std::vector<Index>& columns = active[k].get_columns();
      groups[columns.front()] = columns;
      last_columns.push_back(columns.back());
      extended.push_back(std::move(active[k]));
    }
    active = std::move(extended);
  }
}

// Replaces each column index by the parameters of that column in all predictors.
void expand_to_predictors(std::vector<ParameterGroup>& groups, const GlmLikelihood& likelihood) {
  std::map<std::pair<const void*, Index>, ParameterGroup> parameters_by_column;
  for (Index j = 0; j < likelihood.parameter_count(); ++j) {
    const Index k = likelihood.get_predictor_index(j);
    const auto id = likelihood.design(k).get_column_id(j - likelihood.first_parameter(k));
    parameters_by_column[id].push_back(j);
  }
  for (ParameterGroup& group : groups) {
    for (const Index column : std::exchange(group, {})) {
      const ParameterGroup& parameters =
          parameters_by_column[likelihood.design(0).get_column_id(column)];
      group.insert(group.end(), parameters.begin(), parameters.end());
    }
    std::ranges::sort(group);
  }
}

}  // namespace

std::vector<ParameterGroup> find_collinear_groups(const GlmLikelihood& likelihood, VectorView point,
                                                  Index max_group_size, ExecutionContext& context) {
  const DesignMatrix& design = likelihood.design(0);
  const Index column_count = design.column_count();
  Vector weights = compute_iwls_weights(likelihood, point, context);
  // About the largest squared correlation of a column with independent ones.
  const double null_maximum = -std::expm1(-2 * std::log(static_cast<double>(column_count)) /
                                          static_cast<double>((weights.array() > 0).count()));
  const double threshold = std::max(null_maximum, min_squared_correlation);
  const Correlations correlations(design, std::move(weights), context);

  std::vector<ParameterGroup> groups(column_count);
  parallel_for(context, (column_count + batch_size - 1) / batch_size, [&](Index batch) {
    regress_batch(batch, groups, correlations, threshold, max_group_size, context);
  });
  std::erase(groups, ParameterGroup{});
  expand_to_predictors(groups, likelihood);
  std::ranges::sort(groups);
  groups.erase(std::ranges::unique(groups).begin(), groups.end());
  return groups;
}

}  // namespace logitcore
