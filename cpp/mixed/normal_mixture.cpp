#include "mixed/normal_mixture.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/access.hpp"

namespace logitcore {

// The trapezoidal rule, whose error falls exponentially with the ratio of the integrand's scale to
// the spacing. The nodes reach past the shift of its peak by `sd` in a link's exponential tail.
void integrate_inverse_link(const kernels::Link& link, const double* means, const double* sds,
                            Index count, MixtureMoments out) {
  constexpr double max_spacing = 0.7, max_eta_spacing = 0.35, max_node_count = 1e5;
  double max_sd = 0;
  for (Index i = 0; i < count; ++i)
    max_sd = std::isfinite(sds[i]) ? std::max(max_sd, sds[i]) : max_sd;
  const double range = 6.5 + std::min(max_sd, 3.0);
  const double spacing = std::clamp(max_eta_spacing / max_sd, range / max_node_count, max_spacing);
  const auto last_node = static_cast<int>(range / spacing + 1);

  const std::array<double*, 3> sums = {out.probability, out.slope, out.second_derivative};
  alignas(cache_line_bytes) std::array<std::array<double, block_rows>, 3> values{};
  std::array<double, block_rows> eta{};
  for (double* sum : sums) std::fill_n(sum, sum != nullptr ? count : 0, 0.0);
  double total_weight = 0;
  for (int node = -last_node; node <= last_node; ++node) {
    const double z = node * spacing, weight = std::exp(-z * z / 2);
    total_weight += weight;
    for (Index i = 0; i < count; ++i) eta[i] = means[i] + z * sds[i];
    const auto select_output = [&](int k) {
      return sums[k] != nullptr ? values[k].data() : nullptr;
    };
    link.probability(eta.data(), kernels::pad_count(count), select_output(0), select_output(1),
                     select_output(2));
    for (int k = 0; k < 3; ++k) {
      if (sums[k] != nullptr)
        Vector::Map(sums[k], count) += weight * Vector::Map(values[k].data(), count);
    }
  }
  for (double* sum : sums) {
    if (sum != nullptr) Vector::Map(sum, count) /= total_weight;
  }
}

}  // namespace logitcore
