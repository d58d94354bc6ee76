#include "inference/cluster_robust.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace logitcore {
namespace {

// An eigenvalue of M_g within this distance of 1 counts as 1.
constexpr double unit_leverage_tolerance = 1e-6;
// Below this bound on the eigenvalues, a power series is cheaper than an eigendecomposition.
constexpr double max_series_leverage = 0.25;
constexpr double series_tolerance = 1e-12;
constexpr Index rows_per_tile = 127;
constexpr Index clusters_per_batch = 64;

// B with B B' equal to a positive semi-definite matrix, of which the lower triangle is read.
Matrix factorize_semidefinite(const Matrix& matrix) {
  const Eigen::LDLT<Matrix> ldlt(matrix);
  const Matrix scaled =
      Matrix(ldlt.matrixL()) * ldlt.vectorD().cwiseMax(0).cwiseSqrt().asDiagonal();
  return ldlt.transpositionsP().transpose() * scaled;
}

// Adds the lower triangle of X' X to `out`. The rows of X after `row_count` are zero.
void add_gram(Vectors<const double> x, Index row_count, double* out) {
  const DesignMatrix design(x, kernels::pad_count(row_count));
  const Buffer<double> unit_weights(design.row_count(), 1.0);
  design.add_gram(design.all_rows(), design, unit_weights.data(), out, x.count);
}

// f(A' B), where that product is symmetric.
double compute_trace_moment(MatrixView a, MatrixView b) {
  if (a.cols() == 1) return 2 * std::pow(a.col(0).dot(b.col(0)), 2);
  const Matrix product = a.transpose() * b;
  return product.squaredNorm() + product.trace() * product.trace();
}

// The sum over all g, h of f(T_g' T_h), from the lower triangle of the sum of vec(T_g) vec(T_g)'.
double sum_pair_moments(const Eigen::Map<const Matrix>& lower, Index rank) {
  const Matrix products = lower.selfadjointView<Eigen::Lower>();
  double sum = products.squaredNorm();
  for (Index s = 0; s < products.rows(); s += rank) {
    for (Index t = 0; t < products.rows(); t += rank) {
      const auto block = products.block(s, t, rank, rank);
      sum += block.cwiseProduct(block.transpose()).sum();
    }
  }
  return sum;
}

}  // namespace

// One cluster's M and s. A cluster with fewer rows than M keeps M = B B' in factored form.
class ClusterRobust::Cluster {
 public:
  // `gram` is B' B, or M itself if `factor` is empty.
  Cluster(Matrix factor, Matrix gram, Vector score)
      : factor_(std::move(factor)),
        gram_(std::move(gram)),
        score_(std::move(score)),
        max_leverage_(gram_.norm()) {
    if (max_leverage_ <= max_series_leverage) return;
    const Eigen::SelfAdjointEigenSolver<Matrix> solver(gram_);
    const Eigen::ArrayXd leverages = solver.eigenvalues();
    const Eigen::ArrayXd square_roots = (1 - leverages).max(unit_leverage_tolerance).sqrt();
    const auto is_unit = leverages > 1 - unit_leverage_tolerance;
    eigenvectors_ = solver.eigenvectors();
    psi_values_ = is_unit.select(-1 / leverages, 1 / (square_roots * (1 + square_roots)));
    unit_count_ = is_unit.count();
  }

  const Vector& get_score() const { return score_; }

  double compute_trace() const { return gram_.trace(); }

  Matrix compute_information() const {
    return is_factored() ? multiply(Matrix::Identity(score_.size(), score_.size())) : gram_;
  }

  // M times the vectors.
  Matrix multiply(MatrixView vectors) const {
    if (is_factored()) return factor_ * (factor_.transpose() * vectors);
    return gram_ * vectors;
  }

  // (I - M)^(-1/2) times the vectors.
  Matrix adjust(MatrixView vectors) const {
    if (is_factored()) return vectors + factor_ * apply_psi(factor_.transpose() * vectors);
    return vectors + apply_psi(gram_ * vectors);
  }

  void add_unit_projector(Eigen::Ref<Matrix> sum) const {
    if (unit_count_ == 0) return;
    Matrix directions = eigenvectors_.rightCols(unit_count_);
    if (is_factored()) directions = factor_ * directions;
    sum += directions * directions.transpose();
  }

 private:
  bool is_factored() const { return factor_.rows() > 0; }

  // Multiplies by psi(gram), where psi(x) = ((1 - x)^(-1/2) - 1) / x.
  Matrix apply_psi(Matrix vectors) const {
    if (eigenvectors_.size() > 0)
      return eigenvectors_ * (psi_values_.asDiagonal() * (eigenvectors_.transpose() * vectors));
    vectors /= 2;  // The binomial series.
    Matrix sum = vectors;
    Matrix product;
    double bound = max_leverage_ * max_leverage_;
    for (int order = 2; bound > series_tolerance; ++order) {
      product.noalias() = ((order - 0.5) / order) * gram_ * vectors;
      vectors.swap(product);
      sum += vectors;
      bound *= max_leverage_;
    }
    return sum;
  }

  Matrix factor_;
  Matrix gram_;
  Vector score_;
  double max_leverage_;  // An upper bound on the eigenvalues.
  Matrix eigenvectors_;
  Vector psi_values_;
  Index unit_count_ = 0;
};

ClusterRobust::ClusterRobust(const GlmLikelihood& likelihood, VectorView theta,
                             Matrix covariance_factor, std::span<const Index> clusters,
                             ExecutionContext& context)
    : likelihood_(likelihood),
      covariance_factor_(std::move(covariance_factor)),
      clusters_(clusters) {
  compute_row_terms(theta, Information::expected, context);
  // Cumulative curves that cross have no expected information, so the fit used the observed one.
  if (row_terms_.hasNaN()) compute_row_terms(theta, Information::observed, context);
}

void ClusterRobust::compute_row_terms(VectorView theta, Information information,
                                      ExecutionContext& context) {
  const Index predictor_count = likelihood_.family().predictor_count();
  const Index term_count = predictor_count * (predictor_count + 3) / 2;
  row_terms_.resize(term_count, likelihood_.row_count());
  const auto visit = [&](RowRange block, Scratch<double>& scratch) {
    const auto terms = likelihood_.differentiate_rows(theta, block, information, scratch);
    row_terms_.middleCols(block.first, block.count) =
        Matrix::Map(terms.scores, block.count, term_count).transpose();
  };
  map_blocks(row_terms_.cols(), 8 * static_cast<double>(theta.size() + term_count), context, visit);
}

void ClusterRobust::factorize_weights(Index row, Matrix& factor) const {
  const Index predictor_count = factor.rows();
  const double* weight = row_terms_.col(row).data() + predictor_count;
  if (predictor_count == 1) {
    factor(0, 0) = std::sqrt(*weight);
    return;
  }
  for (Index k = 0; k < predictor_count; ++k) {
    for (Index l = 0; l <= k; ++l) factor(k, l) = *weight++;
  }
  factor = factorize_semidefinite(factor);
}

// Writes one row of `tile` per data row and predictor, whose Gram matrix is the information of
// `rows`, and then one with their score. The remaining rows are zero.
void ClusterRobust::gather_rows(std::span<const Index> rows, Matrix& weight_factor,
                                Eigen::Map<Matrix> tile) const {
  const Index predictor_count = weight_factor.rows();
  const Index tile_row_count = std::ssize(rows) * predictor_count;
  Matrix multipliers(tile_row_count + std::ssize(rows), predictor_count);  // Weights, then scores.
  for (Index i = 0; i < std::ssize(rows); ++i) {
    factorize_weights(rows[i], weight_factor);
    for (Index k = 0; k < predictor_count; ++k) {
      for (Index l = 0; l < predictor_count; ++l)
        multipliers(l * std::ssize(rows) + i, k) = weight_factor(k, l);
      multipliers(tile_row_count + i, k) = row_terms_(k, rows[i]);
    }
  }
  tile.bottomRows(tile.rows() - tile_row_count).setZero();
  const Index row_count = std::ssize(rows);
  for (Index k = 0; k < predictor_count; ++k) {
    auto columns =
        tile.middleCols(likelihood_.first_parameter(k), likelihood_.design(k).column_count());
    likelihood_.design(k).copy_columns(rows, view_vectors(columns));
    for (auto column : columns.colwise()) {
      const auto x = column.head(row_count);
      column[tile_row_count] = x.dot(multipliers.col(k).tail(row_count));
      // The first segment holds x, so it is overwritten last.
      for (Index first = tile_row_count - row_count; first >= 0; first -= row_count)
        column.segment(first, row_count) =
            x.cwiseProduct(multipliers.col(k).segment(first, row_count));
    }
  }
}

ClusterRobust::Cluster ClusterRobust::load_cluster(Index cluster, Scratch<double>& scratch) const {
  const Index predictor_count = likelihood_.family().predictor_count();
  const Index parameter_count = likelihood_.parameter_count();
  const Index rank = covariance_factor_.cols();
  const auto cluster_rows = clusters_.rows(cluster);
  const Index row_count = std::ssize(cluster_rows);
  const bool is_factored = row_count * predictor_count < rank;
  const Index step = is_factored ? row_count : std::max<Index>(1, rows_per_tile / predictor_count);

  Matrix factor(is_factored ? rank : 0, 0);
  Matrix gram = Matrix::Zero(is_factored ? 0 : rank, is_factored ? 0 : rank);
  Vector score = Vector::Zero(rank);
  Matrix weight_factor(predictor_count, predictor_count);
  for (Index first = 0; first < row_count; first += step) {
    const auto rows = cluster_rows.subspan(first, std::min(step, row_count - first));
    const Index tile_row_count = std::ssize(rows) * predictor_count;
    const Index height = kernels::pad_count(tile_row_count + 1);
    double* memory = scratch.reserve(height * (parameter_count + rank));
    const auto tile = Matrix::Map(memory, height, parameter_count);
    auto whitened = Matrix::Map(memory + tile.size(), height, rank);
    gather_rows(rows, weight_factor, tile);
    DesignMatrix(view_vectors(tile), height)
        .multiply({.first = 0, .count = height}, view_vectors(covariance_factor_), nullptr,
                  view_vectors(whitened));
    score += whitened.row(tile_row_count);
    whitened.row(tile_row_count).setZero();
    if (is_factored) {
      factor = whitened.topRows(tile_row_count).transpose();
      gram = factor.transpose() * factor;
    } else {
      add_gram(view_vectors(whitened), tile_row_count, gram.data());
    }
  }
  return {std::move(factor), gram.selfadjointView<Eigen::Lower>(), std::move(score)};
}

Vector ClusterRobust::sum_over_clusters(Index size, Index extra_cost, ExecutionContext& context,
                                        const auto& add_clusters) const {
  const Index cluster_count = clusters_.group_count();
  const double cost = 8 * static_cast<double>(likelihood_.row_count() * covariance_factor_.size()) /
                      static_cast<double>(std::max<Index>(cluster_count, 1));
  return sum_over_blocks(cluster_count, cost + static_cast<double>(extra_cost), size, context,
                         add_clusters);
}

ClusterScoreSums ClusterRobust::sum_scores(bool is_adjusted, ExecutionContext& context) const {
  const Index rank = covariance_factor_.cols();
  const auto add_clusters = [&](RowRange range, Scratch<double>& scratch, double* sums) {
    auto totals = Matrix::Map(sums, rank, 2 * rank);
    Matrix scores(rank, range.count);
    for (Index g = 0; g < range.count; ++g) {
      context.throw_if_cancelled();
      const Cluster cluster = load_cluster(range.first + g, scratch);
      scores.col(g) = cluster.get_score();
      if (is_adjusted) scores.col(g) = cluster.adjust(cluster.get_score());
      cluster.add_unit_projector(totals.rightCols(rank));
    }
    totals.leftCols(rank) += scores * scores.transpose();
  };
  const Vector sums = sum_over_clusters(2 * rank * rank, 0, context, add_clusters);
  const auto totals = sums.reshaped(rank, 2 * rank);
  return {.score_products = totals.leftCols(rank),
          .single_cluster_projector = totals.rightCols(rank)};
}

ClusterScores ClusterRobust::compute_scores(ExecutionContext& context) const {
  const Index rank = covariance_factor_.cols();
  Matrix scores(rank, clusters_.group_count());
  const auto add_clusters = [&](RowRange range, Scratch<double>& scratch, double* sums) {
    for (Index g = range.first; g < range.first + range.count; ++g) {
      context.throw_if_cancelled();
      const Cluster cluster = load_cluster(g, scratch);
      scores.col(g) = cluster.get_score();
      cluster.add_unit_projector(Matrix::Map(sums, rank, rank));
    }
  };
  const Vector sums = sum_over_clusters(rank * rank, 0, context, add_clusters);
  return {.scores = std::move(scores),
          .single_cluster_projector = Matrix::Map(sums.data(), rank, rank)};
}

Matrix ClusterRobust::compute_totals(bool includes_information, ExecutionContext& context) const {
  const Index rank = covariance_factor_.cols();
  Matrix totals(rank + 1 + (includes_information ? rank * rank : 0), clusters_.group_count());
  Scratch<double> scratch;
  for (Index g = 0; g < totals.cols(); ++g) {
    context.throw_if_cancelled();
    const Cluster cluster = load_cluster(g, scratch);
    totals.col(g).head(rank) = cluster.get_score();
    totals(rank, g) = cluster.compute_trace();
    if (includes_information)
      Matrix::Map(&totals(rank + 1, g), rank, rank) = cluster.compute_information();
  }
  return totals;
}

Matrix ClusterRobust::sum_leverage_products(ExecutionContext& context) const {
  const Index rank = covariance_factor_.cols();
  const Matrix identity = Matrix::Identity(rank, rank);
  const auto add_clusters = [&](RowRange range, Scratch<double>& scratch, double* sums) {
    for (Index g = 0; g < range.count; ++g) {
      context.throw_if_cancelled();
      const Cluster cluster = load_cluster(range.first + g, scratch);
      Matrix::Map(sums, rank, rank) +=
          cluster.multiply(cluster.adjust(cluster.adjust(cluster.multiply(identity))));
    }
  };
  return sum_over_clusters(rank * rank, 0, context, add_clusters).reshaped(rank, rank);
}

ContrastMoments ClusterRobust::sum_contrast_moments(MatrixView contrasts, Index hypothesis_size,
                                                    bool includes_between,
                                                    ExecutionContext& context) const {
  const Index rank = covariance_factor_.cols();
  const Index count = contrasts.cols() / hypothesis_size;
  // The length of one hypothesis's vec(T_g).
  const Index width = includes_between ? rank * hypothesis_size : 0;
  const Index products_offset = 2 * count;
  const auto get_columns = [=](const auto& matrix, Index hypothesis) {
    return matrix.middleCols(hypothesis * hypothesis_size, hypothesis_size);
  };

  const auto add_clusters = [&](RowRange range, Scratch<double>& scratch, double* sums) {
    Buffer<double> memory(clusters_per_batch * contrasts.size());
    auto batch = Matrix::Map(memory.data(), clusters_per_batch, contrasts.size());

    for (Index first_cluster = 0; first_cluster < range.count;
         first_cluster += clusters_per_batch) {
      const Index batch_size = std::min(clusters_per_batch, range.count - first_cluster);
      batch.bottomRows(clusters_per_batch - batch_size).setZero();
      for (Index g = 0; g < batch_size; ++g) {
        context.throw_if_cancelled();
        const Cluster cluster = load_cluster(range.first + first_cluster + g, scratch);
        const Matrix products = cluster.multiply(contrasts);
        const Matrix t = cluster.adjust(products);
        batch.row(g) = t.reshaped().transpose();
        for (Index k = 0; k < count; ++k) {
          sums[k] += compute_trace_moment(get_columns(contrasts, k), get_columns(products, k));
          sums[count + k] -= compute_trace_moment(get_columns(t, k), get_columns(t, k));
        }
      }
      for (Index k = 0; k < count; ++k) {
        add_gram(view_vectors(batch.middleCols(k * width, width)), batch_size,
                 sums + products_offset + k * width * width);
      }
    }
  };
  const Index product_size = count * width * width;
  const Vector sums =
      sum_over_clusters(products_offset + product_size, product_size, context, add_clusters);

  ContrastMoments moments{.within = sums.head(count),
                          .between = sums.segment(count, includes_between ? count : 0)};
  for (Index k = 0; k < moments.between.size(); ++k) {
    const double* lower = sums.data() + products_offset + k * width * width;
    moments.between[k] += sum_pair_moments(Matrix::Map(lower, width, width), rank);
  }
  return moments;
}

}  // namespace logitcore
