#pragma once

#include <cstdint>
#include <numeric>
#include <utility>

#include "base/aligned.hpp"
#include "families/family.hpp"

namespace logitcore {

enum class Logits : std::uint8_t { multinomial, adjacent, cumulative };

// The map from a row's predictors to the probabilities of its levels. See kernels::Logits.
struct PolytomousModel {
  Logits logits;
  const Link* link;  // Used only by cumulative models.
  Index level_count;
  bool parallel;

  Index predictor_count() const { return parallel ? level_count : level_count - 1; }
  const kernels::PolytomousKernels& get_kernels() const {
    const kernels::Kernels& table = kernels::get_active_table();
    if (logits == Logits::cumulative) return link->cumulative;
    return logits == Logits::adjacent ? table.adjacent : table.multinomial;
  }

  template <class T>
  kernels::Logits<T> view_logits(const T* predictors, Index row_count,
                                 const T* infinite_logit_signs = nullptr,
                                 Index sign_stride = 0) const {
    return {.predictors = predictors,
            .row_count = row_count,
            .count = level_count - 1,
            .parallel = parallel,
            .infinite_logit_signs = infinite_logit_signs,
            .sign_stride = sign_stride};
  }
};

// A multinomial or ordinal outcome: one level per row.
class Polytomous final : public Family {
 public:
  // All are padded. `infinite_logit_signs` is empty, or concatenates one vector per level.
  Polytomous(PolytomousModel model, Buffer<double> observed, Buffer<double> weights,
             Buffer<double> infinite_logit_signs)
      : model_(model),
        observed_(std::move(observed)),
        weights_(std::move(weights)),
        infinite_logit_signs_(std::move(infinite_logit_signs)),
        observation_count_(std::reduce(weights_.begin(), weights_.end())) {}

  Index predictor_count() const override { return model_.predictor_count(); }
  double observation_count() const override { return observation_count_; }
  // A level lies between two adjacent thresholds.
  bool has_cross_weights(Index k, Index l) const override {
    return model_.logits != Logits::cumulative || k - l <= 1 || (model_.parallel && l == 0);
  }
  std::optional<CumulativeOutcomes> cumulative_outcomes() const override {
    if (model_.logits != Logits::cumulative || !model_.parallel || !infinite_logit_signs_.empty())
      return {};
    return CumulativeOutcomes{.link = model_.link,
                              .levels = {.observed = observed_.data(), .weights = weights_.data()}};
  }
  double log_likelihood(RowRange rows, const double* eta) const override {
    return model_.get_kernels().log_likelihood(logits(rows, eta), levels(rows));
  }
  double differentiate(RowRange rows, const double* eta, Information information, double* score,
                       double* weight) const override {
    return model_.get_kernels().differentiate(logits(rows, eta), levels(rows), information, score,
                                              weight);
  }
  void row_log_likelihoods(RowRange rows, const double* eta, double* out) const override {
    model_.get_kernels().row_log_likelihoods(logits(rows, eta), levels(rows), out);
  }
  OutcomeConstraints list_constraints() const override;
  FamilyLimit compute_limit(const Mask& is_separated, MatrixView rates) const override;
  bool can_cross() const override {
    return model_.logits == Logits::cumulative && !model_.parallel && model_.level_count > 2;
  }
  std::optional<ThirdDerivativeBound> make_third_derivative_bound() const override;

  // Infinite logits occur only in maximum likelihood, so these two, for samplers, omit them.
  std::unique_ptr<Family> gather_rows(RowSelection rows, Index padded_count) const override {
    return std::make_unique<Polytomous>(model_, gather_values(observed_.data(), rows, padded_count),
                                        gather_values(weights_.data(), rows, padded_count),
                                        Buffer<double>());
  }
  std::function<void(RowRange, float*)> make_score_float32() const override {
    return [model = model_, observed = Buffer<float>(observed_.begin(), observed_.end()),
            weights = Buffer<float>(weights_.begin(), weights_.end())](RowRange rows, float* eta) {
      model.get_kernels().score_float32(
          model.view_logits<float>(eta, rows.count),
          {.observed = observed.data() + rows.first, .weights = weights.data() + rows.first}, eta);
    };
  }

 private:
  kernels::Logits<double> logits(RowRange rows, const double* eta) const {
    return model_.view_logits(
        eta, rows.count,
        infinite_logit_signs_.empty() ? nullptr : infinite_logit_signs_.data() + rows.first,
        std::ssize(observed_));
  }
  kernels::PolytomousOutcomes<double> levels(RowRange rows) const {
    return {.observed = observed_.data() + rows.first, .weights = weights_.data() + rows.first};
  }

  PolytomousModel model_;
  Buffer<double> observed_;
  Buffer<double> weights_;
  Buffer<double> infinite_logit_signs_;
  double observation_count_;
};

}  // namespace logitcore
