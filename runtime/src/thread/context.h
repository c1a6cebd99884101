// Switching stacks, and the state that must follow a user thread across a switch. The calls to the
// sanitizers are for a library that is built with one; see sched/sanitized_threads.h otherwise.
#pragma once

#include <cxxabi.h>

#include <boost/context/detail/fcontext.hpp>
#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "os/machine.h"
#include "os/sanitizer_gates.h"
#include "support/sanitizer_edges.h"

#ifdef WEFT_ASAN
#include <sanitizer/asan_interface.h>
#endif
#ifdef WEFT_TSAN
#include <sanitizer/tsan_interface.h>
#endif

namespace weft::detail {

// The usable part of a stack, which grows down towards `bottom`.
struct Stack {
  std::byte* bottom = nullptr;
  std::size_t size = 0;
};

// The C++ ABI's record of the exceptions that a kernel thread is handling or unwinding for.
struct [[gnu::may_alias]] ExceptionState {
  void* caught = nullptr;
  unsigned int uncaught = 0;
};

// Where the calling kernel thread keeps the state that each user thread needs its own copy of.
struct AmbientState {
  static AmbientState ofThisKernelThread() {
    return {&errno, reinterpret_cast<ExceptionState*>(abi::__cxa_get_globals())};
  }

  int* errorNumber = nullptr;
  ExceptionState* exceptions = nullptr;
};

// A stack and the registers that were saved on it, from which execution can go on. Each thread's
// record has one, and each core has one for its own stack. One kernel thread uses it at a time.
class Context {
 public:
  using Transfer = boost::context::detail::transfer_t;

  // Makes the next switch here call `entry` on `stack`. It must call finishFirstSwitch() before
  // anything else, and never return.
  void prepare(Stack stack, void (*entry)(Transfer)) {
    *this = {};
#ifdef WEFT_ASAN
    __asan_unpoison_memory_region(stack.bottom, stack.size);
    stackBottom_ = stack.bottom;
    stackSize_ = stack.size;
#endif
#ifdef WEFT_TSAN
    fiber_ = __tsan_create_fiber(0);
#endif
    // Stacks start at different offsets in their pages, or all would compete for a few cache sets.
    constexpr std::size_t kOffsets = 31;
    const std::size_t size = stack.size - reinterpret_cast<std::uintptr_t>(stack.bottom) / 4096 %
                                              kOffsets * kCacheLinePair;
    registers_ = boost::context::detail::make_fcontext(stack.bottom + size, size, entry);
  }

  // Abandons what prepare() started. The context must not be running.
  void discard() {
#ifdef WEFT_TSAN
    __tsan_destroy_fiber(fiber_);
#endif
  }

  // Starts to fetch the innermost frames of a suspended context.
  void prefetchStack() const {
    constexpr std::size_t kLines = 8;
    for (std::size_t line = 0; line < kLines; ++line) {
      prefetchForWrite(static_cast<const std::byte*>(registers_) + line * kCacheLine);
    }
  }

  // Makes this stand for the calling kernel thread's own stack.
  void bindToKernelThread() {
#ifdef WEFT_TSAN
    fiber_ = __tsan_get_current_fiber();
#endif
  }

  // Suspends this context, which is running, and resumes `next`. Its registers are saved only
  // once `next` runs, so no other kernel thread may learn of it before then.
  [[gnu::always_inline]] void switchTo(Context& next, const AmbientState& ambient) {
    errorNumber_ = *ambient.errorNumber;
    exceptions_ = *ambient.exceptions;
    *ambient.errorNumber = next.errorNumber_;
    *ambient.exceptions = next.exceptions_;
    jumpTo(next, sanitizerGates.jump);
  }

  // A switch between contexts with thread-local storage of their own.
  [[gnu::always_inline]] void jumpTo(
      Context& next, const SanitizerGates::Jump& jump = boost::context::detail::jump_fcontext) {
#if defined(__aarch64__)
    // Boost.Context saves the floating-point controls on x86-64 only.
    floatingPointControl_ = floatingPointControl();
    setFloatingPointControl(next.floatingPointControl_);
#endif
    void* fakeStack = nullptr;
    auto* const registers = next.registers_;
#ifdef WEFT_ASAN
    __sanitizer_start_switch_fiber(&fakeStack, next.stackBottom_, next.stackSize_);
#endif
#ifdef WEFT_TSAN
    __tsan_switch_to_fiber(next.fiber_, 0);
#endif
    finishSwitch(jump(registers, this), fakeStack);
  }

  [[gnu::always_inline]] static void finishFirstSwitch(Transfer transfer) {
    markOutermostFrame();
    finishSwitch(transfer, nullptr);
  }

  // How much a switch pushes on the stack that it leaves, which depends on Boost's version.
  static std::size_t savedRegistersSize() {
    alignas(16) std::byte stack[512];
    void* const saved =
        boost::context::detail::make_fcontext(stack + sizeof stack, sizeof stack, nullptr);
    return stack + sizeof stack - static_cast<std::byte*>(saved);
  }

 private:
  friend struct DebugLayout;

  [[gnu::always_inline]] static void finishSwitch(Transfer transfer,
                                                  [[maybe_unused]] void* fakeStack) {
    auto* previous = static_cast<Context*>(transfer.data);
#ifdef WEFT_ASAN
    __sanitizer_finish_switch_fiber(fakeStack, &previous->stackBottom_, &previous->stackSize_);
#endif
    previous->registers_ = transfer.fctx;
  }

  boost::context::detail::fcontext_t registers_ = nullptr;
  ExceptionState exceptions_;
  int errorNumber_ = 0;
#if defined(__aarch64__)
  std::uint64_t floatingPointControl_ = 0;
#endif
#ifdef WEFT_ASAN
  const void* stackBottom_ = nullptr;
  std::size_t stackSize_ = 0;
#endif
#ifdef WEFT_TSAN
  void* fiber_ = nullptr;
#endif
};

}  // namespace weft::detail
