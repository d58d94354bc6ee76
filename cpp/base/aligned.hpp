#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <vector>

#include "base/index.hpp"

namespace logitcore {

constexpr std::size_t cache_line_bytes = 64;

template <class T>
struct CacheAligned {
  using value_type = T;

  CacheAligned() = default;
  template <class U>
  explicit CacheAligned(const CacheAligned<U>& /*other*/) {}

  // Avoids the aligned operator new, whose freed blocks glibc cannot reuse for a request of the
  // same size. The byte before the data stores the alignment offset.
  T* allocate(std::size_t count) {
    auto* block = static_cast<unsigned char*>(::operator new(count * sizeof(T) + cache_line_bytes));
    const auto shift =
        cache_line_bytes - reinterpret_cast<std::uintptr_t>(block) % cache_line_bytes;
    block[shift - 1] = static_cast<unsigned char>(shift);
    return reinterpret_cast<T*>(block + shift);
  }
  void deallocate(T* data, std::size_t /*count*/) {
    auto* address = reinterpret_cast<unsigned char*>(data);
    ::operator delete(address - address[-1]);
  }
  bool operator==(const CacheAligned&) const = default;
};

// Storage for kernel inputs: a SIMD load that straddles two cache lines costs twice as much.
template <class T>
using Buffer = std::vector<T, CacheAligned<T>>;

// Memory that a thread reuses from block to block.
template <class T>
class Scratch {
 public:
  T* reserve(Index size) {
    if (std::ssize(buffer_) < size) buffer_.resize(size);
    return buffer_.data();
  }

 private:
  Buffer<T> buffer_;
};

}  // namespace logitcore
