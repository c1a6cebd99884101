#include "allocation_count.h"

#include <cstdlib>
#include <new>

namespace {
thread_local long count = 0;
}  // namespace

long weft::policies::allocationCount() { return count; }

// Weak, so that a program's or a sanitizer's own definitions override these.
[[gnu::weak]] void* operator new(std::size_t bytes) {
  ++count;
  if (void* memory = std::malloc(bytes != 0 ? bytes : 1)) return memory;
  throw std::bad_alloc();
}
[[gnu::weak]] void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept {
  ++count;
  return std::malloc(bytes != 0 ? bytes : 1);
}
[[gnu::weak]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::weak]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
