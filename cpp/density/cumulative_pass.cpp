#include "density/cumulative_pass.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

namespace logitcore {

// One block's outcomes in precision T, and the two logits of its rows at one point.
template <class T>
class CumulativePass::Block {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only `rows.count` elements are used.
  Block(const CumulativePass& pass, RowRange rows)
      : row_count_(rows.count), logit_count_(pass.logit_count_) {
    const auto [observed, weights] = pass.outcomes_.levels;
    const auto get_threshold_index = [&](Index logit) {
      return static_cast<std::int32_t>(pass.first_threshold_ +
                                       std::clamp<Index>(logit, 0, logit_count_ - 1));
    };
    for (Index i = 0; i < rows.count; ++i) {
      const auto level = static_cast<Index>(observed[rows.first + i]);
      observed_[i] = static_cast<T>(level);
      weights_[i] = static_cast<T>(weights[rows.first + i]);
      column_[i] = static_cast<T>(pass.threshold_column_[rows.first + i]);
      lower_indices_[i] = get_threshold_index(level - 1);
      upper_indices_[i] = get_threshold_index(level);
    }
  }

  kernels::PolytomousOutcomes<T> get_outcomes() const {
    return {.observed = observed_.data(), .weights = weights_.data()};
  }

  kernels::LogitPairs<T> compute_logits(const T* theta, T* shared) {
    for (Index i = 0; i < row_count_; ++i) {
      lower_[i] = column_[i] * theta[lower_indices_[i]];
      upper_[i] = column_[i] * theta[upper_indices_[i]];
    }
    return {.shared = shared,
            .lower = lower_.data(),
            .upper = upper_.data(),
            .row_count = row_count_,
            .logit_count = logit_count_};
  }

  // Requires that a kernel has overwritten the logits with their scores.
  void add_scores(T* gradient) const {
    for (Index i = 0; i < row_count_; ++i) {
      gradient[lower_indices_[i]] += column_[i] * lower_[i];
      gradient[upper_indices_[i]] += column_[i] * upper_[i];
    }
  }

 private:
  alignas(cache_line_bytes) std::array<T, block_rows> observed_, weights_, column_, lower_, upper_;
  std::array<std::int32_t, block_rows> lower_indices_, upper_indices_;
  Index row_count_;
  Index logit_count_;
};

CumulativePass::CumulativePass(const GlmLikelihood& likelihood, CumulativeOutcomes outcomes)
    : outcomes_(outcomes),
      logit_count_(likelihood.family().predictor_count() - 1),
      first_threshold_(likelihood.first_parameter(1)) {
  Scratch<double> unused;
  threshold_column_ = likelihood.view_column(first_threshold_, unused);
}

std::optional<CumulativePass> CumulativePass::make_if_supported(const GlmLikelihood& likelihood) {
  const auto outcomes = likelihood.family().cumulative_outcomes();
  if (!outcomes) return {};
  for (Index k = 1; k < likelihood.family().predictor_count(); ++k) {
    const DesignMatrix& design = likelihood.design(k);
    if (design.column_count() != 1 || !design.is_dense() ||
        design.get_column_id(0) != likelihood.design(1).get_column_id(0)) {
      return {};
    }
  }
  return CumulativePass(likelihood, *outcomes);
}

void CumulativePass::add_values(RowRange block, Vectors<const double> thetas, double* shared,
                                double* values) const {
  Block<double> rows(*this, block);
  for (Index k = 0; k < thetas.count; ++k) {
    const auto logits =
        rows.compute_logits(thetas.data + k * thetas.stride, shared + k * block.count);
    values[k] += outcomes_.link->interval.log_likelihood(logits, rows.get_outcomes());
  }
}

template <class T>
void CumulativePass::add_gradients(RowRange block, Vectors<const T> thetas, T* shared,
                                   Vectors<T> gradients) const {
  Block<T> rows(*this, block);
  for (Index k = 0; k < thetas.count; ++k) {
    const auto logits =
        rows.compute_logits(thetas.data + k * thetas.stride, shared + k * block.count);
    if constexpr (std::is_same_v<T, float>) {
      outcomes_.link->interval.score_float32(logits, rows.get_outcomes());
    } else {
      outcomes_.link->interval.score(logits, rows.get_outcomes());
    }
    rows.add_scores(gradients.data + k * gradients.stride);
  }
}

template void CumulativePass::add_gradients(RowRange, Vectors<const float>, float*,
                                            Vectors<float>) const;
template void CumulativePass::add_gradients(RowRange, Vectors<const double>, double*,
                                            Vectors<double>) const;

}  // namespace logitcore
