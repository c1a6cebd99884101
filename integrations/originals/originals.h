// How a function that stands in for one of the C library's reaches the original. The host library
// and the library for existing clients each contain a copy.
#pragma once

#include <atomic>

namespace weft::originals {

// The C library's own function of some name. All of these are in one section, and are looked up
// before main(), because a lookup is safe neither in a signal handler nor after vfork(). A call
// that comes earlier makes its own lookup. Threads that race all store the same pointer.
struct alignas(16) Original {
  void* get() {
    void* const found = address.load(std::memory_order_relaxed);
    return found != nullptr ? found : lookUpOrAbort();
  }
  void* lookUpOrAbort();

  const char* const name;
  std::atomic<void*> address{nullptr};
};

void lookUpOriginals();

}  // namespace weft::originals

#define WEFT_ORIGINAL_SECTION [[gnu::used, gnu::section("weft_originals")]]

// The C library's own `name`. It must not be used in an inline function or a template.
#define WEFT_NEXT(name)                                                               \
  ([] {                                                                               \
    WEFT_ORIGINAL_SECTION static constinit weft::originals::Original original{#name}; \
    return reinterpret_cast<decltype(&(name))>(original.get());                       \
  }())
