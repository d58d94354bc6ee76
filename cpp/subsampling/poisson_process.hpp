#pragma once

#include <cstdint>
#include <vector>

#include "base/dense.hpp"
#include "base/random.hpp"

namespace logitcore {

// Independent Poisson counts, one per row, drawn in time proportional to their total.
class PoissonProcess {
 public:
  PoissonProcess() = default;
  // `rates` are finite and non-negative. Each positive one is raised by a negligible amount, which
  // keeps it above the rounding error of their cumulative sums.
  explicit PoissonProcess(Vector rates);

  double total_rate() const { return ends_.size() > 0 ? ends_[ends_.size() - 1] : 0; }
  double get_rate(Index row) const { return ends_[row] - (row > 0 ? ends_[row - 1] : 0); }
  Vector copy_rates() const;

  // Replaces `rows` by an ascending list, in which the count of row i has mean scale get_rate(i).
  void draw(double scale, Random& random, std::vector<Index>& rows) const;

 private:
  Vector ends_;  // Row i is the interval of the real line that ends here.
  // For each of many equal intervals, a row at or before its start.
  std::vector<std::int32_t> guide_;
  double guide_density_ = 0;
};

}  // namespace logitcore
