#pragma once

#include <cstddef>
#include <exception>
#include <new>

namespace logitcore {

// The bindings turn this into an error that gives the size and a remedy.
struct InsufficientMemory : std::exception {
  InsufficientMemory(double count, const char* name) : value_count(count), subject(name) {}

  double value_count;
  const char* subject;
};

// Throws if the operating system refuses memory for `value_count` doubles. The memory is reserved
// but never written.
inline void check_memory(double value_count, const char* subject) {
  constexpr double min_checked_count = 1 << 22;
  if (value_count < min_checked_count) return;
  void* memory =
      ::operator new(static_cast<std::size_t>(value_count) * sizeof(double), std::nothrow);
  if (memory == nullptr) throw InsufficientMemory(value_count, subject);
  ::operator delete(memory);
}

}  // namespace logitcore
