#include "base/sort.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <utility>

namespace logitcore {
namespace {

using Key = std::uint64_t;

constexpr Key sign_bit = Key{1} << 63U;
constexpr std::size_t insertion_limit = 24;
// With more bits, the write positions of the buckets would not fit in the cache.
constexpr unsigned max_digit_bits = 12;

double get_value(double value) { return value; }
double get_value(const IndexedValue& item) { return item.value; }

// An integer key with the same ordering as the value.
template <class Item>
Key compute_key(const Item& item) {
  const auto bits = std::bit_cast<Key>(get_value(item));
  return bits ^ (-(bits >> 63U) | sign_bit);
}

double decode_key(Key key) {
  return std::bit_cast<double>(key >= sign_bit ? key ^ sign_bit : ~key);
}

// `source` and `destination` may be the same range.
template <class Item>
void insertion_sort(std::span<Item> source, std::span<Item> destination) {
  for (std::size_t i = 0; i < source.size(); ++i) {
    const Item item = source[i];
    std::size_t slot = i;
    for (; slot > 0 && get_value(item) < get_value(destination[slot - 1]); --slot)
      destination[slot] = destination[slot - 1];
    destination[slot] = item;
  }
}

struct KeyRange {
  Key min_key = std::numeric_limits<Key>::max();
  Key max_key = 0;
};

template <class Item>
KeyRange compute_key_range(std::span<Item> items) {
  KeyRange range;
  for (const Item& item : items) {
    range.min_key = std::min(range.min_key, compute_key(item));
    range.max_key = std::max(range.max_key, compute_key(item));
  }
  return range;
}

unsigned choose_digit_bits(std::size_t count) {
  return std::min(max_digit_bits, static_cast<unsigned>(std::bit_width(count)) + 1);
}

template <class Item>
void sort_by_keys(std::span<Item> items, std::span<Item> scratch, KeyRange range);

// Sorts by a leading digit that is non-decreasing in the value, then within each digit's bucket.
template <class Item, class Digit>
void sort_by_digit(std::span<Item> items, std::span<Item> scratch, std::size_t max_digit,
                   Digit digit) {
  std::vector<std::size_t> cursors(max_digit + 1);
  for (const Item& item : items) ++cursors[digit(item)];
  std::size_t offset = 0;
  std::size_t max_bucket_size = 0;
  for (std::size_t& cursor : cursors) {
    max_bucket_size = std::max(max_bucket_size, cursor);
    offset += std::exchange(cursor, offset);
  }
  for (const Item& item : items) scratch[cursors[digit(item)]++] = item;

  if (max_bucket_size > insertion_limit) {
    std::size_t start = 0;
    for (const std::size_t end : cursors) {
      const auto bucket = scratch.subspan(start, end - start);
      if (bucket.size() > insertion_limit)
        sort_by_keys(bucket, items.subspan(start, bucket.size()), compute_key_range(bucket));
      start = end;
    }
  }
  // Only the small buckets are still out of order, so no item moves far.
  insertion_sort(scratch, items);
}

// The digit starts at the bit where the keys first differ, so ties end the recursion at once and
// clustered values need no extra passes.
template <class Item>
void sort_by_keys(std::span<Item> items, std::span<Item> scratch, KeyRange range) {
  const Key width = range.max_key - range.min_key;
  if (width == 0) return;
  const auto shift =
      static_cast<unsigned>(std::bit_width(width >> choose_digit_bits(items.size())));
  sort_by_digit(items, scratch, width >> shift,
                [=](const Item& item) { return (compute_key(item) - range.min_key) >> shift; });
}

template <class Item>
void sort_items(std::span<Item> items) {
  if (items.size() <= insertion_limit) return insertion_sort(items, items);
  const auto storage = std::make_unique_for_overwrite<Item[]>(items.size());
  const std::span scratch(storage.get(), items.size());

  // Nearly all keys near zero belong to tiny numbers that never occur. Where the range includes
  // them, a first digit computed from the values fills the buckets more evenly.
  const KeyRange range = compute_key_range(items);
  const double min_value = decode_key(range.min_key);
  const double max_value = decode_key(range.max_key);
  const std::size_t max_digit = std::size_t{1} << choose_digit_bits(items.size());
  const double scale = static_cast<double>(max_digit) / (max_value - min_value);
  if (min_value <= 0 && max_value >= 0 && std::isnormal(scale)) {
    sort_by_digit(items, scratch, max_digit, [=](const Item& item) {
      return static_cast<Index>((get_value(item) - min_value) * scale);
    });
  } else {
    sort_by_keys(items, scratch, range);
  }
}

}  // namespace

void radix_sort(std::span<double> values) { sort_items(values); }

std::vector<IndexedValue> sort_with_indices(std::span<const double> values) {
  std::vector<IndexedValue> items(values.size());
  for (Index i = 0; i < std::ssize(values); ++i) items[i] = {.value = values[i], .index = i};
  sort_items(std::span(items));
  return items;
}

}  // namespace logitcore
