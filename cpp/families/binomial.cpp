#include "families/binomial.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "design/dense_columns.hpp"

namespace logitcore {

// The levels are: only failures, only successes, and both. Such a row's predictor stays finite.
OutcomeConstraints Binomial::list_constraints() const {
  OutcomeConstraints constraints{.slot_count = 1,
                                 .shift_count = 1,
                                 .types = {{.contrast = {{.predictor = 0, .coefficient = -1}},
                                            .threshold = -link_.forward(extreme_probability),
                                            .falling = 1},
                                           {.contrast = {{.predictor = 0, .coefficient = 1}},
                                            .threshold = link_.forward(1 - extreme_probability),
                                            .rising = 1},
                                           {.contrast = {{.predictor = 0, .coefficient = 1}},
                                            .threshold = HUGE_VAL,
                                            .rising = 1,
                                            .falling = 1}},
                                 .levels = std::vector<std::uint8_t>(successes_.size()),
                                 .is_active = Mask(successes_.size())};
  std::ranges::transform(successes_, failures_, constraints.levels.begin(), [](double s, double f) {
    return static_cast<int>(s > 0) + static_cast<int>(s * f > 0);
  });
  std::ranges::transform(successes_, failures_, constraints.is_active.begin(),
                         [](double s, double f) { return s + f > 0; });
  return constraints;
}

FamilyLimit Binomial::compute_limit(const Mask& is_separated, MatrixView /*rates*/) const {
  Matrix signs = Matrix::Zero(std::ssize(successes_), 1);
  std::vector<Index> rows;
  rows.reserve(successes_.size());
  for (Index i = 0; i < signs.size(); ++i) {
    if (is_separated[i]) {
      signs(i) = successes_[i] > 0 ? 1 : -1;
    } else if (successes_[i] + failures_[i] > 0) {
      rows.push_back(i);
    }
  }
  const auto count = std::ssize(rows);
  const Vector successes = Vector::Map(successes_.data(), signs.size())(std::span(rows));
  const Vector trials = successes + Vector::Map(failures_.data(), signs.size())(std::span(rows));
  return {.family = std::make_shared<Binomial>(link_, successes, trials.data(), nullptr,
                                               compute_padded_height(count)),
          .infinite_signs = std::move(signs),
          .rows = std::move(rows)};
}

double Binomial::compute_null_intercept(VectorView offset) const {
  constexpr double min_event_rate = 1e-9;
  const double event_count = Vector::Map(successes_.data(), std::ssize(successes_)).sum();
  const double intercept = link_.forward(
      std::clamp(event_count / observation_count_, min_event_rate, 1 - min_event_rate));
  if (link_.offset_tilt == 0) return intercept - offset.mean();
  const Eigen::ArrayXd tilted = link_.offset_tilt * offset;
  const double top = tilted.maxCoeff();
  return intercept - (top + std::log((tilted - top).exp().mean())) / link_.offset_tilt;
}

}  // namespace logitcore
