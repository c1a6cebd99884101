// All that the runtime needs to know about the processor.
#pragma once

#include <cstddef>
#include <cstdint>

#include "support/raw_syscall.h"

#if !defined(__x86_64__) && !defined(__aarch64__)
#error "Weft runs on x86-64 and aarch64"
#endif

namespace weft::detail {

using support::rawSyscall;
using support::relax;

inline constexpr std::size_t kCacheLine = 64;

// Processors fetch lines in aligned pairs, so data that different cores write is kept this far
// apart.
inline constexpr std::size_t kCacheLinePair = 128;

// Fetches a line for writing. A load followed by a write would cross between cores twice.
inline void prefetchForWrite(const void* address) {
#if defined(__x86_64__)
  asm volatile("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

// Moves a line from this core's caches to the shared one, from which another core gets it in about
// half the time. It is only a hint, which processors before Sapphire Rapids ignore.
inline void moveToSharedCache([[maybe_unused]] const void* address) {
#if defined(__x86_64__)
  asm volatile("cldemote (%0)" : : "r"(address));
#endif
}

#if defined(__aarch64__)
inline std::uint64_t floatingPointControl() {
  std::uint64_t value;
  asm volatile("mrs %0, fpcr" : "=r"(value));
  return value;
}

inline void setFloatingPointControl(std::uint64_t value) {
  if (value != floatingPointControl()) asm volatile("msr fpcr, %0" : : "r"(value));
}
#endif

// Restores the rounding mode and the other floating-point controls that a process starts with.
inline void resetFloatingPointControl() {
#if defined(__x86_64__)
  constexpr std::uint32_t kSseDefault = 0x1f80;
  constexpr std::uint32_t kSseStatusFlags = 0x3f;
  constexpr std::uint16_t kX87Default = 0x37f;
  if ((__builtin_ia32_stmxcsr() & ~kSseStatusFlags) != kSseDefault) {
    __builtin_ia32_ldmxcsr(kSseDefault);
  }
  std::uint16_t x87;
  asm volatile("fnstcw %0" : "=m"(x87));
  if (x87 != kX87Default) asm volatile("fldcw %0" : : "m"(kX87Default));
#else
  setFloatingPointControl(0);
#endif
}

// Ends backtraces at the function that this is inlined in, whether they follow frame pointers or
// unwind tables. That function must never return.
[[gnu::always_inline]] inline void markOutermostFrame() {
  // Asking for the address gives the function a frame pointer, at which its caller's is saved.
  *static_cast<void* volatile*>(__builtin_frame_address(0)) = nullptr;
#if defined(__GCC_HAVE_DWARF2_CFI_ASM) && defined(__x86_64__)
  asm volatile(".cfi_undefined rip");
#elif defined(__GCC_HAVE_DWARF2_CFI_ASM)
  asm volatile(".cfi_undefined x30");
#endif
}

// The register through which a kernel thread finds its thread-local storage.
inline void* threadPointer() {
  void* pointer;
#if defined(__x86_64__)
  asm volatile("mov %%fs:0, %0" : "=r"(pointer));
#else
  asm volatile("mrs %0, tpidr_el0" : "=r"(pointer));
#endif
  return pointer;
}

// `hardwareCapabilities2` is getauxval(AT_HWCAP2).
inline void setThreadPointer(void* pointer, [[maybe_unused]] unsigned long hardwareCapabilities2) {
#if defined(__x86_64__)
  constexpr unsigned long kFsGsBase = 2;
  constexpr long kArchPrctl = 158;
  constexpr long kArchSetFs = 0x1002;
  if ((hardwareCapabilities2 & kFsGsBase) != 0) {
    asm volatile("wrfsbase %0" : : "r"(pointer) : "memory");
  } else {
    rawSyscall(kArchPrctl, kArchSetFs, reinterpret_cast<long>(pointer), 0);
  }
#else
  asm volatile("msr tpidr_el0, %0" : : "r"(pointer) : "memory");
#endif
}

}  // namespace weft::detail
