#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "base/index.hpp"

namespace logitcore {

// The value of a statistic that the draws do not determine.
inline constexpr double undefined = std::numeric_limits<double>::quiet_NaN();

// Series of equal length: whole chains, or their halves.
using Sequences = std::vector<std::span<const double>>;

// One parameter's draws, stored contiguously by chain.
class Chains {
 public:
  // The values are uninitialised.
  Chains(Index chain_count, Index length)
      : chain_count_(chain_count),
        length_(length),
        storage_(std::make_unique_for_overwrite<double[]>(chain_count * length)),
        pooled_(storage_.get(), chain_count * length) {}

  Index chain_count() const { return chain_count_; }
  Index length() const { return length_; }
  std::span<double> pooled() { return pooled_; }
  std::span<const double> pooled() const { return pooled_; }

  // The chains, truncated to `max_length` draws.
  Sequences view_chains(std::size_t max_length = std::dynamic_extent) const {
    const auto size = std::min<std::size_t>(length_, max_length);
    Sequences chains(chain_count_);
    for (Index i = 0; i < chain_count_; ++i) chains[i] = pooled_.subspan(i * length_, size);
    return chains;
  }
  // The halves exclude the middle draw of a chain of odd length.
  Sequences view_halves() const {
    Sequences halves;
    for (const auto chain : view_chains()) {
      halves.push_back(chain.first(length_ / 2));
      halves.push_back(chain.last(length_ / 2));
    }
    return halves;
  }
  bool is_in_halves(Index index) const {
    return length_ % 2 == 0 || index % length_ != length_ / 2;
  }

 private:
  Index chain_count_;
  Index length_;
  std::unique_ptr<double[]> storage_;
  std::span<double> pooled_;
};

// Whether the sequence is constant, which includes having fewer than two draws.
inline bool is_constant(std::span<const double> sequence) {
  return std::ranges::adjacent_find(sequence, std::not_equal_to()) == sequence.end();
}

inline bool has_constant_sequence(const Sequences& sequences) {
  return std::ranges::any_of(sequences, is_constant);
}

}  // namespace logitcore
