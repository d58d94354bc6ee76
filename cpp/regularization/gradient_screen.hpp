#pragma once

#include <cstdint>
#include <vector>

#include "regularization/smooth_loss.hpp"

namespace logitcore {

// Checks the optimality conditions outside the working set, without reading most of a wide design.
// If the scores are a times earlier ones plus e, the gradient of column x is within |x| |e| of a
// times its earlier value. A column is read only if that interval allows a violation.
class GradientScreen {
 public:
  explicit GradientScreen(const SmoothLoss& loss);

  // Sets the gradients outside the working set, at the loss's last point. Each is exact, or else
  // an estimate for a coordinate that provably meets its condition.
  void update_gradients(Iterate& iterate);

 private:
  struct Projection {
    double scale;
    double residual_norm;
  };

  // The projections of the current gradient's row vector onto each stored one, for predictor k.
  std::vector<Projection> project_scores(Index k) const;
  Coordinates find_uncertain(Iterate& iterate, const Coordinates& outside) const;

  const SmoothLoss& loss_;
  bool is_enabled_;
  std::vector<RowVectors> stored_scores_;  // A ring buffer, indexed by the update's number.
  std::int32_t update_count_ = 0;
  // By coordinate: the last update at which its gradient was computed, and that gradient.
  std::vector<std::int32_t> update_numbers_;
  Vector stored_gradient_;
};

}  // namespace logitcore
