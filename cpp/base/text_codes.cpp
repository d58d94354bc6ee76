#include "base/text_codes.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <stdexcept>

namespace logitcore {
namespace {

constexpr Index text_word_size = sizeof(std::uint64_t);

// It identifies a string of up to two words.
struct TextKey {
  std::uint64_t head;
  std::uint64_t tail;
  Index length;

  bool operator==(const TextKey&) const = default;
};

// Takes no branch on `length`, which would often be mispredicted.
TextKey read_text_key(std::span<const std::uint8_t> bytes, Index start, Index length) {
  static_assert(std::endian::native == std::endian::little);
  TextKey key{.head = 0, .tail = 0, .length = length};
  const std::uint8_t* first = bytes.data() + start;
  if (start + text_word_size > std::ssize(bytes)) {
    if (length > 0) std::memcpy(&key.head, first, length);
    key.tail = key.head;
    return key;
  }
  std::memcpy(&key.head, first, text_word_size);
  std::memcpy(&key.tail, first + std::max(length, text_word_size) - text_word_size, text_word_size);
  const Index half_bit_count = 4 * std::min(length, text_word_size);  // A shift by 64 is undefined.
  const std::uint64_t mask = ~(~std::uint64_t{0} << half_bit_count << half_bit_count);
  key.head &= mask;
  key.tail &= mask;
  return key;
}

}  // namespace

std::optional<std::vector<Index>> code_text(const TextColumn& column, std::int8_t* codes) {
  constexpr int slot_bits = 12;
  constexpr std::uint64_t multiplier = 0x9e3779b97f4a7c15;
  constexpr Index max_level_count = std::numeric_limits<std::int8_t>::max();
  const auto [offsets, bytes, is_missing] = column;
  std::array<std::uint8_t, 1 << slot_bits> slots{};  // A code plus 1, or 0 if the slot is free.
  std::array<TextKey, max_level_count> keys{};
  std::vector<Index> first_rows;
  for (Index row = 0; row + 1 < std::ssize(offsets); ++row) {
    if (is_missing != nullptr && is_missing[row]) {
      codes[row] = -1;
      continue;
    }
    const Index start = offsets[row];
    const Index end = offsets[row + 1];
    if (start < 0 || end < start || end > std::ssize(bytes))
      throw std::invalid_argument("a string's offsets are outside its buffer");
    const TextKey key = read_text_key(bytes, start, end - start);
    const auto is_level = [&](Index code) {
      return keys[code] == key &&
             (key.length <= 2 * text_word_size ||
              std::memcmp(column.bytes.data() + column.offsets[first_rows[code]],
                          column.bytes.data() + start, key.length) == 0);
    };
    std::size_t slot =
        (std::rotl(key.head * multiplier, 32) + key.tail) * multiplier >> (64 - slot_bits);
    while (slots[slot] != 0 && !is_level(slots[slot] - 1)) slot = (slot + 1) % slots.size();
    if (slots[slot] == 0) {
      if (std::ssize(first_rows) == max_level_count) return std::nullopt;
      keys[first_rows.size()] = key;
      first_rows.push_back(row);
      slots[slot] = static_cast<std::uint8_t>(first_rows.size());
    }
    codes[row] = static_cast<std::int8_t>(slots[slot] - 1);
  }
  return first_rows;
}

}  // namespace logitcore
