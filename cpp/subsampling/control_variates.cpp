#include "subsampling/control_variates.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace logitcore {
namespace {

// Covers the rounding error of the distances and of the rows' standard deviations.
constexpr double rate_margin = 1.01;

// A Gaussian has less than one draw in 100,000 beyond this distance.
double choose_max_distance(Index parameter_count) {
  const auto size = static_cast<double>(parameter_count);
  return std::sqrt(size + 6 * std::sqrt(2 * size) + 12);
}

// Replaces `sds` by each row's mean derivative of its remainder, by a two-point Gauss-Hermite rule.
void compute_mean_slopes(const Family& family, RowRange block, const RowDerivatives& terms,
                         double* sds) {
  using Values = Eigen::Array<double, Eigen::Dynamic, 1, 0, block_rows>;
  const Eigen::Map<Eigen::ArrayXd> eta(terms.eta, block.count), scores(terms.scores, block.count);
  Eigen::Map<Eigen::ArrayXd> out(sds, block.count);
  Values above = eta + out, below = eta - out;
  for (double* values : {above.data(), below.data()})
    family.differentiate(block, values, Information::observed, values, nullptr);
  out = (above + below) / 2 - scores;
}

}  // namespace

void compute_contrast_sds(const GlmLikelihood& rows, const Matrix& contrasts,
                          const Matrix& covariance_factor, RowRange block, Scratch<double>& scratch,
                          Eigen::Map<Matrix> sds) {
  const Index predictor_count = rows.family().predictor_count();
  if (contrasts.size() == 1) {
    rows.design(0).compute_row_quadratic_forms(covariance_factor, block, scratch, sds.data());
    sds = std::abs(contrasts(0, 0)) * sds.cwiseSqrt();
    return;
  }
  Eigen::Map<Matrix> eta(scratch.reserve(predictor_count * block.count), block.count,
                         predictor_count);
  Vector contrast(block.count);
  sds.setZero();
  for (const auto direction : covariance_factor.colwise()) {
    compute_eta_changes(rows, direction, block, eta.data());
    for (Index c = 0; c < sds.cols(); ++c) {
      contrast.setZero();
      for (Index k = 0; k < predictor_count; ++k) {
        if (contrasts(c, k) != 0) contrast += contrasts(c, k) * eta.col(k);
      }
      sds.col(c) += contrast.cwiseAbs2();
    }
  }
  sds = sds.cwiseSqrt();
}

ControlVariates::ControlVariates(const GlmLikelihood& likelihood, ThirdDerivativeBound bound,
                                 Vector centre, const Matrix& precision, Matrix covariance_factor,
                                 Options options, ExecutionContext& context)
    : likelihood_(likelihood),
      bound_(std::move(bound)),
      centre_(std::move(centre)),
      metric_(precision),
      covariance_factor_(std::move(covariance_factor)),
      options_(options),
      max_distance_(std::max(options.min_max_distance, choose_max_distance(centre_.size()))) {
  if (options.stores_directions && likelihood.family().predictor_count() == 1 &&
      bound_.contrasts.size() == 1 && likelihood.design(0).is_dense()) {
    directions_ = std::make_unique<RowDirections>(likelihood.design(0), covariance_factor_);
  }
  Vector rates(likelihood.row_count());
  sums_ = expand(likelihood, &rates, context);
  for (Index row = 0; row < rates.size(); ++row) {
    if (std::isinf(rates[row])) exact_rows_.push_back(row);
  }
  build_surrogate(std::move(rates));
}

// Returns the sums over `rows`. Given `rates`, it writes those, and omits the rows whose rate is
// too large, marking them by infinity. Subtracting such rows afterwards could cancel all precision.
Vector ControlVariates::expand(const GlmLikelihood& rows, Vector* rates,
                               ExecutionContext& context) const {
  const Index size = centre_.size(), predictor_count = rows.family().predictor_count();
  const double max_rate = options_.max_row_bound / std::pow(typical_distance(), 3);
  const bool has_mean_slope = options_.includes_mean_slope && predictor_count == 1;
  const auto add_block = [&](RowRange block, Scratch<double>& scratch, double* sums) {
    thread_local Scratch<double> storage;
    const Index contrast_count = bound_.contrasts.rows();
    double* memory = storage.reserve((contrast_count + 1) * block.count);
    Eigen::Map<Matrix> sds(memory, block.count, contrast_count);
    Eigen::Map<Vector> values(memory + sds.size(), block.count);
    if (directions_ && &rows == &likelihood_) {
      directions_->store_rows(block, scratch, sds.data());
      sds *= std::abs(bound_.contrasts(0, 0));
    } else {
      compute_contrast_sds(rows, bound_.contrasts, covariance_factor_, block, scratch, sds);
    }
    const RowDerivatives terms =
        rows.differentiate_rows(centre_, block, Information::observed, scratch);
    double* block_rates = rates != nullptr ? &(*rates)[block.first] : nullptr;
    if (rates != nullptr) bound_.evaluate(block, terms.eta, memory, max_distance_, block_rates);
    if (has_mean_slope) compute_mean_slopes(rows.family(), block, terms, memory);

    double value = terms.log_likelihood;
    bool has_exact_rows = false;
    for (Index i = 0; rates != nullptr && i < block.count; ++i) {
      block_rates[i] *= rate_margin * options_.bound_factor / 6;
      if (block_rates[i] <= max_rate * options_.bound_factor) continue;
      if (!std::exchange(has_exact_rows, true))
        rows.family().row_log_likelihoods(block, terms.eta, values.data());
      block_rates[i] = HUGE_VAL;
      memory[i] = values[i] = 0;
      for (Index k = 0; k < predictor_count * (predictor_count + 3) / 2; ++k)
        terms.scores[k * block.count + i] = 0;  // The weights follow the scores.
    }
    if (has_exact_rows) value = values.sum();
    sums[0] += value;
    rows.add_gradient(block, terms.scores, sums + 1);
    if (has_mean_slope) rows.add_gradient(block, memory, sums + 1 + size);
    rows.add_information(block, terms.weights, sums + 1 + 2 * size);
  };
  const double cost = 3 * rows.estimate_gram_cost() / static_cast<double>(rows.row_count()) + 200;
  return sum_over_blocks(rows.row_count(), cost, 1 + size * (size + 2), context, add_block);
}

void ControlVariates::extend_exact_rows(Index row_count, ExecutionContext& context) {
  Vector rates = process_.copy_rates();
  Vector ranked = rates;
  const auto last = ranked.begin() + std::min(row_count - exact_row_count(), ranked.size()) - 1;
  std::nth_element(ranked.begin(), last, ranked.end(), std::greater());
  std::vector<Index> added;
  for (Index row = 0; row < rates.size(); ++row) {
    if (rates[row] < *last || rates[row] == 0) continue;
    added.push_back(row);
    rates[row] = 0;
  }
  sums_ -= expand(GatheredRows(likelihood_, std::span<const Index>(added)).likelihood(), nullptr,
                  context);
  exact_rows_.insert(exact_rows_.end(), added.begin(), added.end());
  build_surrogate(std::move(rates));
}

void ControlVariates::build_surrogate(Vector rates) {
  const Index size = centre_.size();
  rates(exact_rows_).setZero();
  process_ = PoissonProcess(std::move(rates));
  mean_slope_ = sums_.segment(1 + size, size);
  Derivatives quadratic{.value = sums_[0],
                        .gradient = sums_.segment(1, size) + mean_slope_,
                        .information = sums_.tail(size * size).reshaped(size, size)};
  surrogate_ = std::make_unique<SurrogateLikelihood>(
      centre_, std::move(quadratic),
      std::make_unique<GatheredRows>(likelihood_, std::span<const Index>(exact_rows_)),
      exact_row_count(), likelihood_.traits());
}

}  // namespace logitcore
