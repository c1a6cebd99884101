// Tells ThreadSanitizer about synchronisation that it cannot see, when a program that was built
// with it uses a library that was not. In a library that was, it sees the atomics themselves, and
// these functions do nothing.
#pragma once

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define WEFT_ASAN
#endif
#if __has_feature(thread_sanitizer)
#define WEFT_TSAN
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) && !defined(WEFT_ASAN)
#define WEFT_ASAN
#endif
#if defined(__SANITIZE_THREAD__) && !defined(WEFT_TSAN)
#define WEFT_TSAN
#endif

// Marks a function of a sanitizer's runtime. Its address is null unless the program has that.
#define WEFT_IF_LINKED extern "C" [[gnu::weak, gnu::visibility("default")]]

#ifndef WEFT_TSAN
WEFT_IF_LINKED void __tsan_acquire(void* address);
WEFT_IF_LINKED void __tsan_release(void* address);
#endif

namespace weft::support {

#ifdef WEFT_TSAN

constexpr bool needsEdges() { return false; }
inline void noteRelease(const void* /*address*/) {}
inline void noteAcquire(const void* /*address*/) {}

#else

inline bool needsEdges() { return &__tsan_acquire != nullptr; }

// Call it just before a release operation. All that the caller has done so far then happens before
// a later noteAcquire() with the same address, or a later acquire operation there by the program.
inline void noteRelease(const void* address) {
  if (needsEdges()) [[unlikely]] {
    __tsan_release(const_cast<void*>(address));
  }
}

// Call it just after an acquire operation.
inline void noteAcquire(const void* address) {
  if (needsEdges()) [[unlikely]] {
    __tsan_acquire(const_cast<void*>(address));
  }
}

#endif

// The same for an attempt. Returns `hasAcquired`.
inline bool noteAcquireIf(bool hasAcquired, const void* address) {
  if (hasAcquired) noteAcquire(address);
  return hasAcquired;
}

}  // namespace weft::support
