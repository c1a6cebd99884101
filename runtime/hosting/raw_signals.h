// The signal calls that adopted threads need. They do not go through the C library, whose functions
// the host library wraps, and they touch no thread-local storage.
#pragma once

#include <sys/syscall.h>

#include <csignal>

#include "hosting/hosting.h"
#include "os/machine.h"

namespace weft::hosting {

// Returns the mask from before.
inline SignalBits changeSignalMask(int how, SignalBits signals) {
  SignalBits before = 0;
  detail::rawSyscall(SYS_rt_sigprocmask, how, reinterpret_cast<long>(&signals),
                     reinterpret_cast<long>(&before), sizeof signals);
  return before;
}

// Has the kernel act now on a signal that is blocked and pending.
inline void letThrough(int number) {
  changeSignalMask(SIG_UNBLOCK, bitOf(number));
  changeSignalMask(SIG_BLOCK, bitOf(number));
}

inline SignalBits pendingSignals() {
  SignalBits pending = 0;
  detail::rawSyscall(SYS_rt_sigpending, reinterpret_cast<long>(&pending), sizeof pending, 0);
  return pending;
}

// The C library's own signals, for cancellation and for changes of credentials, which it never
// lets a thread block.
inline constexpr int kCredentialsSignal = __SIGRTMIN + 1;
inline constexpr SignalBits kLibrarysSignals = bitOf(__SIGRTMIN) | bitOf(kCredentialsSignal);

// The kernel's struct sigaction.
struct KernelAction {
  sighandler_t handler;
  unsigned long flags;
  void (*restorer)();
  SignalBits mask;
};

inline KernelAction actionOf(int number) {
  KernelAction action{};
  detail::rawSyscall(SYS_rt_sigaction, number, 0, reinterpret_cast<long>(&action),
                     sizeof action.mask);
  return action;
}

inline void setAction(int number, const KernelAction& action) {
  detail::rawSyscall(SYS_rt_sigaction, number, reinterpret_cast<long>(&action), 0,
                     sizeof action.mask);
}

inline stack_t signalStack() {
  stack_t stack{};
  detail::rawSyscall(SYS_sigaltstack, 0, reinterpret_cast<long>(&stack), 0);
  return stack;
}

inline void setSignalStack(const stack_t& stack) {
  detail::rawSyscall(SYS_sigaltstack, reinterpret_cast<long>(&stack), 0, 0);
}

}  // namespace weft::hosting
