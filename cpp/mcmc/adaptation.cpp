#include "mcmc/adaptation.hpp"

#include <algorithm>
#include <vector>

#include "design/design_matrix.hpp"
#include "linalg/cholesky.hpp"

namespace logitcore {
namespace {

constexpr Index max_curvature_draws = 48;

// A single extreme draw from a heavy tail would otherwise dominate the covariance.
Matrix remove_outliers(const Matrix& whitened, double max_relative_distance) {
  const Vector distances = whitened.colwise().norm();
  Vector order = distances;
  const auto middle = order.begin() + order.size() / 2;
  std::nth_element(order.begin(), middle, order.end());
  std::vector<Index> inlier_indices;
  for (Index i = 0; i < distances.size(); ++i) {
    if (distances[i] <= max_relative_distance * *middle) inlier_indices.push_back(i);
  }
  return whitened(Eigen::all, inlier_indices);
}

// Kish's effective count, for draws that repeat. It detects a single long run of rejections, which
// barely changes the lag-one autocorrelation.
double compute_kish_draw_count(const Matrix& draws) {
  double squares = 0;
  double run_length = 0;
  for (Index i = 0; i < draws.cols(); ++i) {
    run_length = i > 0 && draws.col(i) == draws.col(i - 1) ? run_length + 1 : 1;
    squares += 2 * run_length - 1;
  }
  return static_cast<double>(draws.cols() * draws.cols()) / squares;
}

// The sum of the columns' outer products.
Matrix compute_scatter_matrix(const Matrix& points) {
  const DesignMatrix design(Matrix(points.transpose()));
  ExecutionContext serial_context(1);
  return design.compute_gram(Vector::Ones(design.row_count()).eval().data(), serial_context);
}

// The James-Stein weight of an estimate, from its squared norm and that of its sampling error.
double compute_shrinkage_weight(double signal, double noise) {
  return signal > noise ? 1 - noise / signal : 0;
}

}  // namespace

Matrix thin_draws(MatrixView draws, Index max_count) {
  const Index count = std::min(max_count, draws.cols()), stride = draws.cols() / count;
  return draws(Eigen::all, Eigen::seqN(draws.cols() - 1 - (count - 1) * stride, count, stride));
}

// At either extreme the odds of acceptance are roughly inversely proportional to the step; between
// them they fall faster, hence the power.
Eigen::ArrayXd compute_step_factors(const SamplerStats& stats, double target_acceptance) {
  const auto count = static_cast<double>(stats.proposal_count);
  const Eigen::ArrayXd rate =
      (stats.compute_acceptance_rates().array() * count + 2 * target_acceptance) / (count + 2);
  return (rate / (1 - rate) * (1 - target_acceptance) / target_acceptance).pow(0.65);
}

Eigen::ArrayXd compute_lag_one_correlation(const Matrix& draws, Index chain_count) {
  const Index length = draws.cols() / chain_count;
  const Vector mean = draws.rowwise().mean();
  Eigen::ArrayXd squares = Eigen::ArrayXd::Zero(draws.rows());
  Eigen::ArrayXd squared_differences = squares;
  for (Index i = 0; i < draws.cols(); ++i) {
    if (i % length == 0) continue;
    squares += (draws.col(i) - mean).array().square();
    squared_differences += (draws.col(i) - draws.col(i - 1)).array().square();
  }
  return (squares > 0).select(1 - squared_differences / (2 * squares), 1);
}

Gaussian match_curvature(const LogDensity& density, const Window& window, const Vector& mean,
                         ExecutionContext& context) {
  const Matrix points = thin_draws(window.draws, max_curvature_draws);
  return {mean,
          Cholesky(density.compute_mean_information(points, context)).compute_inverse_factor()};
}

Gaussian match_moments(const Gaussian& gaussian, const Window& window,
                       const MomentOptions& options) {
  const Matrix whitened = gaussian.whiten(window.draws);
  const double correlation =
      std::clamp(compute_lag_one_correlation(whitened, window.chain_count).mean(), 0.0, 0.99);
  Matrix inliers = remove_outliers(whitened, options.max_relative_distance);
  const auto count = static_cast<double>(inliers.cols());
  const double effective_count =
      std::min(count * (1 - correlation) / (1 + correlation),
               options.uses_kish_count ? compute_kish_draw_count(window.draws) : count);

  const Vector shift = inliers.rowwise().mean();
  inliers.colwise() -= shift;
  const Matrix sample = compute_scatter_matrix(inliers) / count;
  const auto identity = Matrix::Identity(sample.rows(), sample.cols());
  const double trace = sample.trace();
  const double shift_weight =
      compute_shrinkage_weight(shift.squaredNorm(), trace / effective_count);
  // The previous covariance always keeps some weight, so that chains that reject every proposal
  // cannot make it singular.
  const double covariance_weight =
      std::min(effective_count / (effective_count + 10),
               compute_shrinkage_weight((sample - identity).squaredNorm(),
                                        (trace * trace + sample.squaredNorm()) / effective_count));

  const Vector mean = gaussian.mean() + gaussian.covariance_factor() * (shift_weight * shift);
  if (covariance_weight == 0) return {mean, gaussian.covariance_factor()};
  // Factoring with rows and columns reversed gives an upper triangular factor.
  const Matrix covariance = covariance_weight * sample + (1 - covariance_weight) * identity;
  const Matrix upper = Cholesky(covariance.reverse()).lower().reverse();
  return {mean, gaussian.covariance_factor().triangularView<Eigen::Upper>() * upper};
}

}  // namespace logitcore
