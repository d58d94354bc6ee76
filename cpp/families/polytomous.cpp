#include "families/polytomous.hpp"

#include <cmath>
#include <utility>

namespace logitcore {
namespace {

// Converts a `type` whose contrast is one of logits to a contrast of the predictors.
ConstraintType convert_logit_contrast(ConstraintType type, bool parallel) {
  if (!parallel) return type;
  double sum = 0;
  for (ConstraintType::Term& term : type.contrast) {
    sum += term.coefficient;
    ++term.predictor;
  }
  type.contrast.insert(type.contrast.begin(),
                       ConstraintType::Term{.predictor = 0, .coefficient = sum});
  type.rising = sum > 0 ? 1 : 0;
  type.falling = sum < 0 ? 1 : 0;
  return type;
}

// Slot 0 is the threshold below `level`, and slot 1 the one above it.
ConstraintType make_threshold_type(const PolytomousModel& model, Index level, Index slot) {
  const Index logit = level - 1 + slot;
  if (logit < 0 || logit == model.level_count - 1) return {};
  ConstraintType type{.contrast = {{.predictor = logit, .coefficient = slot == 0 ? 1.0 : -1.0}},
                      .threshold = slot == 0 ? -model.link->forward(extreme_probability)
                                             : model.link->forward(1 - extreme_probability)};
  (slot == 0 ? type.rising : type.falling).set(logit);
  return convert_logit_contrast(std::move(type), model.parallel);
}

// The log odds of `level` against `other`.
ConstraintType make_log_odds_type(const PolytomousModel& model, Index level, Index other) {
  if (level == other) return {};
  const auto includes = [&](Index index, Index logit) {
    return static_cast<double>(model.logits == Logits::adjacent ? logit < index
                                                                : logit == index - 1);
  };
  ConstraintType type{.threshold = std::log(1 / extreme_probability - 1)};
  for (Index logit = 0; logit < model.level_count - 1; ++logit) {
    const double coefficient = includes(level, logit) - includes(other, logit);
    if (coefficient != 0) type.contrast.push_back({.predictor = logit, .coefficient = coefficient});
  }
  type.rising.set(level);
  type.falling.set(other);
  return convert_logit_contrast(std::move(type), model.parallel);
}

}  // namespace

OutcomeConstraints Polytomous::list_constraints() const {
  const bool is_cumulative = model_.logits == Logits::cumulative;
  const Index slot_count = is_cumulative ? 2 : model_.level_count;
  OutcomeConstraints constraints{
      .slot_count = slot_count,
      .shift_count = model_.parallel ? 1 : model_.level_count - (is_cumulative ? 1 : 0),
      .types = {},
      .levels = std::vector<std::uint8_t>(observed_.begin(), observed_.end()),
      .is_active = Mask(observed_.size() * slot_count)};
  const auto make_type = is_cumulative ? make_threshold_type : make_log_odds_type;
  for (Index level = 0; level < model_.level_count; ++level) {
    for (Index slot = 0; slot < slot_count; ++slot)
      constraints.types.push_back(make_type(model_, level, slot));
  }
  for (Index row = 0; row < std::ssize(observed_); ++row) {
    for (Index slot = 0; slot < slot_count; ++slot) {
      constraints.is_active[row * slot_count + slot] =
          weights_[row] > 0 && !constraints.get_type(row, slot).contrast.empty();
    }
  }
  return constraints;
}

FamilyLimit Polytomous::compute_limit(const Mask& is_separated, MatrixView rates) const {
  const Index level_count = model_.level_count;
  Matrix signs = Matrix::Zero(rates.rows(), level_count);
  for (Index row = 0; row < signs.rows(); ++row) {
    if (model_.logits != Logits::cumulative) {
      for (Index k = 0; k < level_count; ++k)
        signs(row, k) = is_separated[row * level_count + k] ? -1 : 0;
      continue;
    }
    // The thresholds that do not bound the row's level still enter its expected information.
    for (Index k = 0; k < level_count - 1; ++k) {
      const double rate = model_.parallel ? rates(row, 0) + rates(row, k + 1) : rates(row, k);
      const Index slot = k + 1 - static_cast<Index>(observed_[row]);
      if (slot == 0 || slot == 1 ? is_separated[2 * row + slot] != 0 : std::abs(rate) > 1)
        signs(row, k) = std::copysign(1, rate);
    }
  }
  return {
      .family = std::make_shared<Polytomous>(
          model_, observed_, weights_, Buffer<double>(signs.data(), signs.data() + signs.size())),
      .infinite_signs = std::move(signs),
      .rows = std::nullopt};
}

}  // namespace logitcore
