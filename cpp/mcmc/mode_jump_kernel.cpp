#include "mcmc/mode_jump_kernel.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <numbers>
#include <utility>

#include "density/glm_likelihood.hpp"
#include "density/posterior.hpp"
#include "linalg/cholesky.hpp"
#include "optimize/newton.hpp"
#include "priors/student_t_density.hpp"

namespace logitcore {
namespace {

// A row is outlying if the variance of its estimated linear predictor exceeds this threshold. It
// scales with the median, since separation inflates the variance of every row.
double compute_variance_threshold(const Vector& variances) {
  constexpr double min_threshold = 100;
  std::vector<double> positive;
  std::ranges::copy_if(variances, std::back_inserter(positive), [](double v) { return v > 0; });
  if (positive.empty()) return min_threshold;
  const auto median = positive.begin() + std::ssize(positive) / 2;
  std::ranges::nth_element(positive, median);
  return min_threshold * std::max(1.0, *median);
}

// A row of extreme leverage dominates the information wherever its linear predictor is near 0, so
// Jeffreys' prior has a narrow local maximum there. Returns a prior with a Cauchy density on the
// linear predictor of each such row, and the Gaussian approximation to the other rows times
// `vague`. `estimate` maximises a binomial `likelihood` under `vague`.
std::pair<LinearPrior, ModeJumpKernel::CanonicalGaussian> separate_outlying_rows(
    const GlmLikelihood& likelihood, const LinearPrior& vague, const OptimizeResult& estimate,
    ExecutionContext& context) {
  constexpr double cauchy_scale = 2;  // In units of the linear predictor.
  const DesignMatrix& design = likelihood.design(0);
  Vector variances(design.row_count());
  design.compute_row_quadratic_forms(estimate.information.compute_inverse_factor(),
                                     variances.data(), context);
  const double threshold = compute_variance_threshold(variances);

  Vector scores(design.row_count()), weights(design.row_count());
  Scratch<double> scratch;
  for_each_block(design.all_rows(), context, [&](RowRange block) {
    const auto rows =
        likelihood.differentiate_rows(estimate.point, block, Information::observed, scratch);
    std::copy_n(rows.scores, block.count, &scores[block.first]);
    std::copy_n(rows.weights, block.count, &weights[block.first]);
  });
  scores = (variances.array() > threshold).select(0, scores);
  weights = (variances.array() > threshold).select(0, weights);
  Vector gradient = design.transpose_matvec(scores.data(), context);
  Matrix precision = design.compute_gram(weights.data(), context);
  vague.differentiate(estimate.point, gradient, &precision, context);
  const Vector shift = precision.selfadjointView<Eigen::Lower>() * estimate.point + gradient;

  // Each selected row joins the information, so that nearly parallel rows share one Cauchy density.
  std::vector<LinearPrior::Entry> entries;
  Vector centres = Vector::Zero(design.column_count());
  Matrix information = estimate.information.matrix();
  Index outlier_count = 0;
  for (Index row = 0; outlier_count < design.column_count() && variances.maxCoeff(&row) > threshold;
       ++outlier_count) {
    Vector normal(design.column_count());
    design.copy_rows(RowRange{.first = row, .count = 1}, view_vectors(normal));
    normal /= cauchy_scale;
    for (Index j = 0; j < design.column_count(); ++j) {
      entries.push_back({.row = outlier_count, .parameter = j, .value = normal[j]});
    }
    if (const double* offset = likelihood.offset())
      centres[outlier_count] = -offset[row] / cauchy_scale;
    information += normal * normal.transpose();
    design.compute_row_quadratic_forms(Cholesky(information).compute_inverse_factor(),
                                       variances.data(), context);
  }
  const LinearPrior::Densities densities(outlier_count, std::make_shared<StudentTDensity>(1));
  return {LinearPrior(design.column_count(), entries, centres.head(outlier_count), densities, 0),
          {.precision = precision, .shift = shift}};
}

// Proposals for a row's residual: Cauchy, centred on either 0 or `centre`.
struct CauchyMixture {
  double centre;
  double scale;

  double draw(Random& random) const {
    const double cauchy = std::tan(std::numbers::pi * (random.draw_uniform() - 0.5));
    return random.draw_uniform() < 0.5 ? cauchy : centre + scale * cauchy;
  }

  double log_kernel(double residual) const {
    const double z = (residual - centre) / scale;
    return std::log(1 / (1 + residual * residual) + 1 / (scale * (1 + z * z)));
  }
};

}  // namespace

LinearPrior make_vague_prior(Index size, double sd) {
  std::vector<LinearPrior::Entry> entries;
  entries.reserve(size);
  for (Index j = 0; j < size; ++j) entries.push_back({.row = j, .parameter = j, .value = 1 / sd});
  return {size, entries, Vector::Zero(size),
          LinearPrior::Densities(size, std::make_shared<NormalDensity>()), 0};
}

std::pair<const LogDensity*, const LinearPrior*> split_posterior(const LogDensity& density) {
  const auto [glm, prior] = density.glm_factors();
  const auto* posterior = dynamic_cast<const Posterior*>(&density);
  if (glm != nullptr || posterior == nullptr) return {glm, prior};
  return {&posterior->likelihood(), posterior->prior().scale_mixture()};
}

Vector get_row_coefficients(const LinearPrior::Row& row, Index size) {
  Vector normal = Vector::Zero(size);
  for (const auto& entry : row.entries) normal[entry.parameter] += entry.value;
  return normal;
}

std::optional<ModeJumpKernel> ModeJumpKernel::find(const LogDensity& density, const Vector& mode,
                                                   const ModeJumpOptions& options,
                                                   ExecutionContext& context) {
  const GlmLikelihood* glm = density.glm_factors().likelihood;
  const auto [likelihood, prior] = split_posterior(density);
  const bool has_non_normal_rows = prior != nullptr && density.traits().has_heavy_tails;
  const bool has_leverage_modes =
      glm != nullptr && density.traits().has_leverage_modes && options.finds_outlying_rows;
  if (likelihood == nullptr || !(has_leverage_modes || has_non_normal_rows)) return {};
  constexpr double vague_sd = 10;
  const LinearPrior vague = make_vague_prior(mode.size(), vague_sd);
  const OptimizeResult estimate = maximize(Posterior(*likelihood, vague), mode, context);

  if (!has_non_normal_rows) {
    const auto [row_prior, remainder] = separate_outlying_rows(*glm, vague, estimate, context);
    if (row_prior.row_count() == 0) return {};
    ModeJumpKernel kernel(density, options, row_prior, remainder);
    for (Index index = 0; index < row_prior.row_count(); ++index)
      kernel.bimodal_rows_.push_back(index);
    return kernel;
  }
  const Matrix information = estimate.information.matrix();
  ModeJumpKernel kernel(density, options, *prior,
                        {.precision = information, .shift = information * estimate.point});
  // Collinear columns may conflict with their priors only while the others are at their prior
  // centres.
  kernel.add_bimodal_rows(Vector::NullaryExpr(
      prior->row_count(), [&](Index k) { return kernel.prior_.row(k).compute_mean_precision(0); }));
  kernel.add_bimodal_rows(prior->compute_mean_precisions(estimate.point));
  if (kernel.bimodal_rows_.empty()) return {};
  return kernel;
}

ModeJumpKernel::BimodalRows ModeJumpKernel::get_bimodal_rows(const Vector& mode) const {
  Matrix normals(bimodal_rows_.size(), mode.size());
  Vector centres(bimodal_rows_.size());
  Vector precisions = prior_.compute_mean_precisions(mode);
  for (Index k = 0; k < centres.size(); ++k) {
    const LinearPrior::Row& row = prior_.row(bimodal_rows_[k]);
    normals.row(k) = get_row_coefficients(row, mode.size());
    centres[k] = row.centre;
    precisions[bimodal_rows_[k]] = 0;
  }
  return {.normals = normals, .centres = centres, .remainder = condition_on_precisions(precisions)};
}

ModeJumpKernel::CanonicalGaussian ModeJumpKernel::condition_on_precisions(
    const Vector& precisions) const {
  CanonicalGaussian product = likelihood_;
  prior_.add_gaussian(precisions, product.precision, product.shift);
  return product;
}

// Dividing a row's prior out of its residual's Gaussian gives the cavity distribution. A second
// mode needs its precision to be less than the maximum convexity of the row's log density.
void ModeJumpKernel::add_bimodal_rows(const Vector& precisions) {
  auto [precision, shift] = condition_on_precisions(precisions);
  const Cholesky factor(std::move(precision));
  const Vector means = prior_.compute_residuals(factor.solve(shift));
  const Matrix covariance_factor = factor.compute_inverse_factor().transpose();
  for (Index index = 0; index < precisions.size(); ++index) {
    const LinearPrior::Row& row = prior_.row(index);
    if (row.is_normal() || std::ranges::count(bimodal_rows_, index) > 0) continue;
    Vector solution = Vector::Zero(covariance_factor.rows());
    for (const auto& entry : row.entries)
      solution += entry.value * covariance_factor.col(entry.parameter);
    const double total_precision = 1 / solution.squaredNorm();
    const double other_precision = std::max(total_precision - precisions[index], 0.0);
    const double distance = std::sqrt(other_precision) < options_.narrow_prior_scale
                                ? options_.narrow_prior_distance
                                : options_.min_distance;
    if (other_precision < row.density->max_convexity() &&
        std::abs(means[index]) * total_precision > distance * std::sqrt(other_precision)) {
      bimodal_rows_.push_back(index);
    }
  }
}

std::unique_ptr<Transition> ModeJumpKernel::make_transition(std::span<Chain> chain_batch,
                                                            ExecutionContext& context) const {
  auto update = [this, &context, workspace = Workspace()](Chain& chain) mutable {
    for (int i = 0; i < options_.jumps_per_iteration; ++i) {
      const Index index = bimodal_rows_[draw_index(std::ssize(bimodal_rows_), chain.random)];
      const bool is_paired = options_.pairs_rows && i % 2 == 1;
      attempt_jump(chain, index, is_paired ? draw_index(prior_.row_count(), chain.random) : index,
                   workspace, context);
    }
  };
  return make_chainwise_transition(chain_batch, std::move(update));
}

// Moves row `index` between its prior centre and the data's estimate or, if `other_index`
// differs, between its centre and that row's: of two collinear columns, either may explain the
// data.
//
// The other rows become normal, by a Gibbs draw of their precisions. Given those, the direction
// and the proposal are the same all along the line, and rows near their prior centres remain
// there.
void ModeJumpKernel::attempt_jump(Chain& chain, Index index, Index other_index,
                                  Workspace& workspace, ExecutionContext& context) const {
  const LinearPrior::Row& row = prior_.row(index);
  Vector precisions = prior_.draw_precisions(chain.position, chain.random);
  precisions[index] = precisions[other_index] = 0;
  auto [precision, shift] = condition_on_precisions(precisions);
  const Vector normal = get_row_coefficients(row, shift.size());
  const Vector solution = Cholesky(std::move(precision)).solve(normal);
  const double variance = normal.dot(solution);
  const Vector direction = solution / variance;

  const double start_residual = row.compute_residual(chain.position.data());
  CauchyMixture proposal{.centre = solution.dot(shift) - row.centre, .scale = std::sqrt(variance)};
  if (other_index != index) {
    const double slope = get_row_coefficients(prior_.row(other_index), shift.size()).dot(direction);
    proposal = {.centre = start_residual -
                          prior_.row(other_index).compute_residual(chain.position.data()) / slope,
                .scale = 1 / std::abs(slope)};
  }

  Matrix points = chain.position.replicate(1, 2);
  points.col(1) += (proposal.draw(chain.random) - start_residual) * direction;
  std::array<double, 2> weights{};
  density_.evaluate(points, weights, workspace, context);
  for (Index i = 0; i < 2; ++i) {
    const Vector residuals = prior_.compute_residuals(points.col(i));
    weights[i] -= prior_.log_density(points.col(i), context);
    weights[i] += row.log_kernel(residuals[index]) - proposal.log_kernel(residuals[index]) -
                  precisions.dot(residuals.cwiseAbs2()) / 2;
    if (other_index != index)
      weights[i] += prior_.row(other_index).log_kernel(residuals[other_index]);
  }
  if (chain.draw_acceptance(weights[1] - weights[0])) chain.position = points.col(1);
}

}  // namespace logitcore
