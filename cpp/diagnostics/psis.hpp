#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/index.hpp"

namespace logitcore {

struct RowLoo {
  double elpd_loo;  // the row's leave-one-out log predictive density
  double lpd;       // its log predictive density under the full posterior
  double pareto_k;  // above 0.7, elpd_loo is unreliable
};

// Leave-one-out cross-validation by Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman,
// Yao and Gabry, 2024), one row at a time. It holds scratch space: use one per thread.
//
// Where no tail can be fitted (20 draws or fewer, or a quarter of the tail tied), nothing is
// smoothed and k is infinite; but k is 0 if the likelihood is constant over the draws.
class Psis {
 public:
  // `relative_efficiency` is the effective sample size divided by `draw_count`.
  explicit Psis(Index draw_count, double relative_efficiency = 1);

  // From the row's likelihood under each draw, with no exp or log per draw. Empty if a likelihood
  // is so near underflow that only `from_log_likelihood` is accurate.
  std::optional<RowLoo> from_likelihood(std::span<const double> likelihood);
  RowLoo from_log_likelihood(std::span<const double> log_likelihood);

 private:
  // Takes the importance ratios in `ratios_`, which are exp(log_scale) / likelihood.
  RowLoo smooth_ratios(double log_scale, double lpd);
  // The tail's ratios, ascending, preceded by the largest ratio outside it.
  std::span<const double> select_tail();

  Index tail_length_;
  std::vector<double> log_survival_;  // of the tail's expected order statistics
  std::vector<double> ratios_;
  std::vector<double> candidates_;
  std::vector<double> excesses_;
};

}  // namespace logitcore
