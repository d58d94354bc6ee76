#include "density/cached_predictors.hpp"

#include <algorithm>
#include <optional>

#include "density/indicator_columns.hpp"

namespace logitcore {
namespace {

// Each move adds rounding error to the predictors; after this many it is about 1e-14.
constexpr Index moves_between_refreshes = 4096;
// A gathered row is evaluated twice, and costs about as much as this many consecutive rows.
constexpr Index gathered_row_cost = 4;

class CachedLikelihood final : public IncrementalLikelihood {
 public:
  CachedLikelihood(const GlmLikelihood& likelihood, const IndicatorColumns& indicators,
                   Vector& theta, ExecutionContext& context)
      : predictors_(likelihood, context, &indicators), theta_(theta) {
    refresh();
  }

  bool try_steps(std::span<const Step> steps, double threshold) override {
    if (!(predictors_.compute_change(steps) > threshold)) return false;
    predictors_.commit(steps);
    for (const Step& step : steps) theta_[step.parameter] += step.delta;
    return true;
  }
  void refresh() override { predictors_.reset(theta_); }

 private:
  CachedPredictors predictors_;
  Vector& theta_;
};

}  // namespace

CachedPredictors::CachedPredictors(const GlmLikelihood& likelihood, ExecutionContext& context,
                                   const IndicatorColumns* indicators)
    : likelihood_(likelihood),
      context_(context),
      indicators_(indicators),
      predictor_count_(likelihood.family().predictor_count()),
      eta_(predictor_count_ * likelihood.row_count()),
      trial_eta_(predictor_count_ * std::min(block_rows, likelihood.row_count())) {}

void CachedPredictors::reset(const Vector& theta) {
  theta_ = theta;
  const bool has_zeros = (theta.array() == 0).any();
  const auto submodel =
      has_zeros ? std::optional(likelihood_.drop_zero_parameters(theta)) : std::nullopt;
  value_ = 0;
  for_each_block(likelihood_.all_rows(), context_, [&](RowRange block) {
    submodel ? submodel->likelihood.predict(submodel->thetas, block, get_block(block))
             : likelihood_.predict(theta, block, get_block(block));
    value_ += likelihood_.family().log_likelihood(block, get_block(block));
  });
}

bool CachedPredictors::is_indicator(std::span<const Step> steps) const {
  return indicators_ != nullptr && indicators_->supports(steps);
}

bool CachedPredictors::is_sparse(std::span<const Step> steps) const {
  if (steps.size() != 1) return false;
  const Index k = likelihood_.get_predictor_index(steps[0].parameter);
  const Index count =
      likelihood_.design(k).count_entries(steps[0].parameter - likelihood_.first_parameter(k));
  return gathered_row_cost * count < likelihood_.row_count();
}

double CachedPredictors::compute_change(std::span<const Step> steps) {
  if (is_indicator(steps))
    return change_ = indicators_->compute_change(steps[0], eta_.data(), context_);
  return change_ = is_sparse(steps) ? compute_sparse_change(steps[0]) : compute_dense_change(steps);
}

void CachedPredictors::commit(std::span<const Step> steps) {
  if (is_indicator(steps)) {
    indicators_->apply(steps[0], eta_.data());
  } else if (is_sparse(steps)) {
    const Index predictor = likelihood_.get_predictor_index(steps[0].parameter);
    for (std::size_t i = 0; i < rows_.size(); ++i)
      get_eta(rows_[i], predictor) += steps[0].delta * entries_[i];
  } else {
    for_each_block(likelihood_.all_rows(), context_,
                   [&](RowRange block) { apply_steps(block, steps, get_block(block)); });
  }
  value_ += change_;
  for (const Step& step : steps) theta_[step.parameter] += step.delta;
  if (++move_count_ % moves_between_refreshes == 0) reset(theta_);
}

double CachedPredictors::compute_dense_change(std::span<const Step> steps) {
  double value = 0;
  for_each_block(likelihood_.all_rows(), context_, [&](RowRange block) {
    if (predictor_count_ > 1)
      std::copy_n(get_block(block), predictor_count_ * block.count, trial_eta_.data());
    apply_steps(block, steps, trial_eta_.data());
    value += likelihood_.family().log_likelihood(block, trial_eta_.data());
  });
  return value - value_;
}

double CachedPredictors::compute_sparse_change(Step step) {
  const Index predictor = likelihood_.get_predictor_index(step.parameter);
  rows_.clear();
  entries_.clear();
  likelihood_.design(predictor).for_each_entry(
      step.parameter - likelihood_.first_parameter(predictor), [this](Index row, double value) {
        rows_.push_back(row);
        entries_.push_back(value);
      });
  double change = 0;
  for_each_block({.first = 0, .count = std::ssize(rows_)}, context_, [&](RowRange part) {
    const RowSelection rows = RowSelection(std::span<const Index>(rows_)).slice(part);
    const RowRange padded{.first = 0, .count = kernels::pad_count(part.count)};
    auto eta = Matrix::Map(trial_eta_.data(), padded.count, predictor_count_);
    eta.bottomRows(padded.count - part.count).setZero();
    for (Index k = 0; k < predictor_count_; ++k) {
      for (Index i = 0; i < part.count; ++i) eta(i, k) = get_eta(rows[i], k);
    }
    const auto family = likelihood_.family().gather_rows(rows, padded.count);
    change -= family->log_likelihood(padded, eta.data());
    eta.col(predictor).head(part.count) +=
        step.delta * Vector::Map(&entries_[part.first], part.count);
    change += family->log_likelihood(padded, eta.data());
  });
  return change;
}

double& CachedPredictors::get_eta(Index row, Index predictor) {
  if (predictor_count_ == 1) return eta_[row];
  const Index first = row / block_rows * block_rows;
  const Index count = std::min(block_rows, likelihood_.row_count() - first);
  return eta_[predictor_count_ * first + predictor * count + row - first];
}

void CachedPredictors::apply_steps(RowRange block, std::span<const Step> steps, double* out) {
  const double* source = get_block(block);
  for (const Step& step : steps) {
    const Index k = likelihood_.get_predictor_index(step.parameter);
    likelihood_.design(k).add_scaled_column(block, step.parameter - likelihood_.first_parameter(k),
                                            step.delta, source + k * block.count,
                                            out + k * block.count);
    source = out;
  }
}

IncrementalLikelihoodFactory make_cached_factory(const GlmLikelihood& likelihood) {
  return [&likelihood, indicators = std::make_shared<IndicatorColumns>(likelihood)](
             Vector& theta, ExecutionContext& context) {
    return std::make_unique<CachedLikelihood>(likelihood, *indicators, theta, context);
  };
}

}  // namespace logitcore
