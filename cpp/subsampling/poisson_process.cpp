#include "subsampling/poisson_process.hpp"

#include <algorithm>
#include <utility>

namespace logitcore {
namespace {

constexpr double relative_rate_floor = 1e-6;
constexpr Index rows_per_guide_entry = 4;

}  // namespace

PoissonProcess::PoissonProcess(Vector rates) : ends_(std::move(rates)) {
  const double floor = relative_rate_floor * ends_.mean();
  double sum = 0;
  for (double& end : ends_) end = sum += end > 0 ? end + floor : 0;
  if (sum == 0) return;

  const Index entry_count = ends_.size() / rows_per_guide_entry + 1;
  guide_density_ = static_cast<double>(entry_count) / sum;
  guide_.reserve(entry_count + 1);
  for (Index row = 0; row < ends_.size(); ++row) {
    while (std::ssize(guide_) <= static_cast<Index>(ends_[row] * guide_density_))
      guide_.push_back(static_cast<std::int32_t>(row));
  }
}

Vector PoissonProcess::copy_rates() const {
  return Vector::NullaryExpr(ends_.size(), [this](Index row) { return get_rate(row); });
}

// The arrivals of a homogeneous process on the line fall into the rows' intervals.
void PoissonProcess::draw(double scale, Random& random, std::vector<Index>& rows) const {
  thread_local std::vector<double> arrivals;
  arrivals.clear();
  const double spacing = 1 / scale, end = total_rate();
  double position = 0;
  while ((position += spacing * random.draw_exponential()) < end) arrivals.push_back(position);

  // Separate loops let the cache misses of different arrivals overlap.
  rows.resize(arrivals.size());
  for (std::size_t k = 0; k < rows.size(); ++k) {
    rows[k] = guide_[static_cast<Index>(arrivals[k] * guide_density_)];
    Eigen::internal::prefetch(&ends_[rows[k]]);
  }
  for (std::size_t k = 0; k < rows.size(); ++k) {
    while (ends_[rows[k]] <= arrivals[k]) ++rows[k];
  }
}

}  // namespace logitcore
