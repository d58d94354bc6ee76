#pragma once

#include <algorithm>
#include <functional>

#include "families/polytomous.hpp"

namespace logitcore {

// Quantities that depend on a row's logits alone. A binomial model has one logit.
struct PredictorTransform {
  Index logit_count;
  Index output_count;
  // The input and the output are concatenated vectors of `row_count` values.
  std::function<void(const double* logits, Index row_count, double* out)> apply;

  static PredictorTransform identity(Index logit_count) {
    return {.logit_count = logit_count,
            .output_count = logit_count,
            .apply = [=](const double* input, Index row_count, double* out) {
              std::copy_n(input, logit_count * row_count, out);
            }};
  }
  // The event's probability, or each level's.
  static PredictorTransform probabilities(const Link& link) {
    return {.logit_count = 1,
            .output_count = 1,
            .apply = [&link](const double* input, Index row_count, double* out) {
              link.probability(input, row_count, out, nullptr, nullptr);
            }};
  }
  static PredictorTransform probabilities(const PolytomousModel& model) {
    return {.logit_count = model.predictor_count(),
            .output_count = model.level_count,
            .apply = [=](const double* input, Index row_count, double* out) {
              model.get_kernels().probabilities(model.view_logits(input, row_count), out);
            }};
  }
  // For each of those probabilities in turn, its derivative by each logit.
  static PredictorTransform slopes(const Link& link) {
    return {.logit_count = 1,
            .output_count = 1,
            .apply = [&link](const double* input, Index row_count, double* out) {
              link.probability(input, row_count, nullptr, out, nullptr);
            }};
  }
  static PredictorTransform slopes(const PolytomousModel& model) {
    const Index logit_count = model.predictor_count();
    return {.logit_count = logit_count,
            .output_count = model.level_count * logit_count,
            .apply = [=](const double* input, Index row_count, double* out) {
              for (Index level = 0; level < model.level_count; ++level) {
                model.get_kernels().probability_slopes(model.view_logits(input, row_count), level,
                                                       out + level * logit_count * row_count);
              }
            }};
  }
};

}  // namespace logitcore
