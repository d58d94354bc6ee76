// The kernels for polytomous outcomes. Like kernels.hpp, it holds no inline code.
#pragma once

#include <cstdint>

#include "base/index.hpp"

namespace logitcore::kernels {

enum class Information : std::uint8_t { observed, expected };

constexpr Index max_levels = 100;

// The predictors of `row_count` rows, with stride `row_count`, and their map to `count` logits: one
// predictor per logit or, if `parallel`, the sum of predictor 0 and one of the others. A higher
// logit always favours higher levels.
template <class T>
struct Logits {
  const T* predictors;
  Index row_count;
  Index count;
  bool parallel;
  // Null, or the signs of the logits that are infinite under separation: a vector per level, with
  // stride `sign_stride`. In a cumulative model, a nonzero sign makes that logit infinite; in the
  // others, -1 gives the level probability 0.
  const T* infinite_logit_signs;
  Index sign_stride;
};

// Each row's level, counted from 0, and its weight.
template <class T>
struct PolytomousOutcomes {
  const T* observed;
  const T* weights;
};

// Scores and weights are by predictor, in the layout of `Family`. Cumulative curves that cross
// give a log likelihood of minus infinity, and NaN for a probability or an expected weight.
struct PolytomousKernels {
  double (*log_likelihood)(Logits<double> logits, PolytomousOutcomes<double> levels);
  // `weight` may be null. `score` may be the predictors, here and below.
  double (*differentiate)(Logits<double> logits, PolytomousOutcomes<double> levels,
                          Information information, double* score, double* weight);
  void (*score_float32)(Logits<float> logits, PolytomousOutcomes<float> levels, float* score);
  void (*row_log_likelihoods)(Logits<double> logits, PolytomousOutcomes<double> levels,
                              double* out);
  // A vector per level.
  void (*probabilities)(Logits<double> logits, double* out);
  // The derivative of one level's probability: a vector per predictor.
  void (*probability_slopes)(Logits<double> logits, Index level, double* out);
};

// The two logits around each row's level in a cumulative model. Level m lies between the logits
// m - 1 and m, so `lower` is ignored for level 0, and `upper` for level `logit_count`.
template <class T>
struct LogitPairs {
  T* shared;  // Added to both.
  T* lower;
  T* upper;
  Index row_count;
  Index logit_count;
};

// The same cumulative likelihood, from those two logits alone.
struct IntervalKernels {
  double (*log_likelihood)(LogitPairs<double> logits, PolytomousOutcomes<double> levels);
  // These overwrite each of the three vectors with its score.
  void (*score)(LogitPairs<double> logits, PolytomousOutcomes<double> levels);
  void (*score_float32)(LogitPairs<float> logits, PolytomousOutcomes<float> levels);
};

}  // namespace logitcore::kernels
