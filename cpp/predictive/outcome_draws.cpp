#include "predictive/outcome_draws.hpp"

#include <algorithm>

#include "base/aligned.hpp"
#include "design/row_range.hpp"
#include "kernels/access.hpp"

namespace logitcore {

void draw_threshold_counts(const kernels::Link& link, std::span<const double> eta,
                           std::span<const double> shifts, Random& random, std::uint16_t* counts) {
  const Index capacity = std::min(block_rows, kernels::pad_count(std::ssize(eta)));
  Buffer<double> uniforms(capacity);
  Buffer<double> values(capacity);
  std::fill_n(counts, eta.size(), 0);
  for (Index first = 0; first < std::ssize(eta); first += capacity) {
    const Index count = std::min(capacity, std::ssize(eta) - first);
    for (Index i = 0; i < count; ++i) uniforms[i] = random.draw_uniform();
    for (const double shift : shifts) {
      for (Index i = 0; i < count; ++i) values[i] = eta[first + i] + shift;
      link.probability(values.data(), kernels::pad_count(count), values.data(), nullptr, nullptr);
      for (Index i = 0; i < count; ++i)
        counts[first + i] += static_cast<std::uint16_t>(uniforms[i] < values[i]);
    }
  }
}

}  // namespace logitcore
