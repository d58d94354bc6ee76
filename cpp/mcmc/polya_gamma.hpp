#pragma once

#include <array>
#include <span>

#include "base/execution_context.hpp"
#include "base/index.hpp"
#include "base/random.hpp"

namespace logitcore {

// Exact Pólya-Gamma draws. It holds scratch space: use one per thread.
class PolyaGamma {
 public:
  // out[i] ~ PG(shape[i], tilt[i]), for finite tilts. The cost grows with the sum of the shapes.
  void draw(std::span<const double> shape, const double* tilt, double* out, Random& random,
            const ExecutionContext& context);

 private:
  static constexpr Index capacity = 512;
  using Slots = std::array<double, capacity>;

  // Tries every queued unit draw once, adds the successes to `out` and keeps the rest queued.
  void process_queue(double* out, Random& random);

  Index queue_size_ = 0;
  std::array<Index, capacity> output_indices_{};
  alignas(64) Slots tilt_{};
  alignas(64) Slots normal_{};
  alignas(64) Slots branch_{};
  alignas(64) Slots accept_{};
  alignas(64) Slots result_{};
};

}  // namespace logitcore
