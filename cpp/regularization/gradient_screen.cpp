#include "regularization/gradient_screen.hpp"

#include <cmath>

namespace logitcore {
namespace {

constexpr std::int32_t stored_score_count = 16;
// Below this many dense columns, the projections cost about as much as they save.
constexpr Index min_screened_column_count = 256;

}  // namespace

GradientScreen::GradientScreen(const SmoothLoss& loss)
    : loss_(loss),
      is_enabled_(!loss.problem().has_constraints() &&
                  loss.problem().design.dense_column_count() >= min_screened_column_count) {
  if (!is_enabled_) return;
  update_numbers_.assign(loss.problem().coordinate_count(), -stored_score_count - 1);
  stored_gradient_.setZero(loss.problem().coordinate_count());
}

void GradientScreen::update_gradients(Iterate& iterate) {
  Coordinates outside;
  outside.reserve(iterate.point.size());
  auto next = iterate.working_set.begin();
  for (Index coordinate = 0; coordinate < iterate.point.size(); ++coordinate) {
    if (next != iterate.working_set.end() && *next == coordinate) {
      ++next;
    } else {
      outside.push_back(coordinate);
    }
  }
  if (!is_enabled_) return loss_.compute_gradients(outside, iterate.gradient);

  Coordinates computed = find_uncertain(iterate, outside);
  loss_.compute_gradients(computed, iterate.gradient);
  computed.insert(computed.end(), iterate.working_set.begin(), iterate.working_set.end());
  for (const Index coordinate : computed) {
    update_numbers_[coordinate] = update_count_;
    stored_gradient_[coordinate] = iterate.gradient[coordinate];
  }
  if (update_count_ < stored_score_count) {
    stored_scores_.push_back(loss_.scores());
  } else {
    stored_scores_[update_count_ % stored_score_count] = loss_.scores();
  }
  ++update_count_;
}

std::vector<GradientScreen::Projection> GradientScreen::project_scores(Index k) const {
  std::vector<Projection> projections;
  const auto current = loss_.scores()[k];
  for (const RowVectors& stored : stored_scores_) {
    const double squared_norm = stored[k].squaredNorm();
    const double scale = squared_norm > 0 ? stored[k].dot(current) / squared_norm : 0;
    projections.push_back(
        {.scale = scale,
         .residual_norm = (current - scale * stored[k]).norm() / loss_.outcomes().total_weight()});
  }
  return projections;
}

Coordinates GradientScreen::find_uncertain(Iterate& iterate, const Coordinates& outside) const {
  const PathProblem& problem = loss_.problem();
  Coordinates uncertain;
  for (Index k = 0; k < problem.predictor_count; ++k) {
    const std::vector<Projection> projections = project_scores(k);
    for (const Index coordinate : problem.select_predictor(outside, k)) {
      const std::int32_t number = update_numbers_[coordinate];
      if (update_count_ - number > stored_score_count) {
        uncertain.push_back(coordinate);
        continue;
      }
      const auto [scale, residual_norm] = projections[number % stored_score_count];
      const double estimate = iterate.gradient[coordinate] = scale * stored_gradient_[coordinate];
      const double radius =
          residual_norm * problem.column_norms[coordinate - k * problem.column_count()];
      // A bound can only remove a violation.
      if (!(std::abs(estimate) + radius <= iterate.strength * iterate.penalties[coordinate].l1))
        uncertain.push_back(coordinate);
    }
  }
  return uncertain;
}

}  // namespace logitcore
