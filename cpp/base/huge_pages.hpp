#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace logitcore {

// Reserves `count` elements, in huge pages where the system offers them. Faulting in ordinary pages
// takes longer than filling them.
template <class T>
void reserve_huge_pages(std::vector<T>& vector, std::size_t count) {
  vector.reserve(count);
#ifdef __linux__
  constexpr std::size_t page_bytes = std::size_t{1} << 21;
  const std::size_t bytes = count * sizeof(T);
  if (bytes < 2 * page_bytes) return;
  const std::size_t offset = -reinterpret_cast<std::uintptr_t>(vector.data()) % page_bytes;
  madvise(reinterpret_cast<char*>(vector.data()) + offset,
          (bytes - offset) / page_bytes * page_bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace logitcore
