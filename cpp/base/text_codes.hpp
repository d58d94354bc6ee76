#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/index.hpp"

namespace logitcore {

// Arrow's layout: string i is `bytes[offsets[i]]` up to `bytes[offsets[i + 1]]`.
struct TextColumn {
  std::span<const std::int64_t> offsets;
  std::span<const std::uint8_t> bytes;
  const bool* is_missing;  // By row; null if no value is missing.
};

// Numbers the distinct strings in order of appearance, with -1 for a missing one, and returns the
// first row of each. The result is empty if an `int8_t` cannot hold their number.
std::optional<std::vector<Index>> code_text(const TextColumn& column, std::int8_t* codes);

}  // namespace logitcore
