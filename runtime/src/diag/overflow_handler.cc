#include "diag/overflow_handler.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "sched/dispatcher.h"
#include "thread/stack_arena.h"

namespace weft::detail {
namespace {

struct sigaction previousAction;

void explainIfOverflow(const void* address) {
  const Dispatcher* core = Dispatcher::current();
  const Thread* thread = core != nullptr ? core->lastRun() : nullptr;
  if (thread == nullptr || thread->stack.bottom == nullptr) return;
  const auto below = reinterpret_cast<std::uintptr_t>(thread->stack.bottom) -
                     reinterpret_cast<std::uintptr_t>(address);
  if (below == 0 || below > kGuardSize) return;
  char text[320];
  const int length = std::snprintf(
      text, sizeof text,
      "weft: thread \"%s\" overflowed its stack of %zu bytes; raise Config::stackSize or "
      "WEFT_STACK_SIZE\n",
      describeThread(*thread).data(), thread->stack.size);
  rawSyscall(SYS_write, STDERR_FILENO, reinterpret_cast<long>(text), length);
}

void handleFault(int number, siginfo_t* info, void* context) {
  const bool sentByKernel = info->si_code > 0;
  if (sentByKernel) explainIfOverflow(info->si_addr);
  if (previousAction.sa_handler == SIG_IGN && !sentByKernel) return;
  if (previousAction.sa_handler == SIG_DFL || previousAction.sa_handler == SIG_IGN) {
    // Returning repeats the fault, so that a core dump shows where it happened.
    std::signal(number, SIG_DFL);
    if (!sentByKernel) std::raise(number);
    return;
  }
  if ((previousAction.sa_flags & SA_RESETHAND) != 0) std::signal(number, SIG_DFL);
  if ((previousAction.sa_flags & SA_SIGINFO) != 0) {
    previousAction.sa_sigaction(number, info, context);
  } else {
    previousAction.sa_handler(number);
  }
}

bool isInstalled() {
  struct sigaction current {};
  ::sigaction(SIGSEGV, nullptr, &current);
  return current.sa_sigaction == handleFault;
}

}  // namespace

OverflowHandler::OverflowHandler() {
  // A forked child has its parent's.
  if (isInstalled()) return;
  struct sigaction action {};
  action.sa_sigaction = handleFault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  ::sigaction(SIGSEGV, &action, &previousAction);
}

OverflowHandler::~OverflowHandler() {
  if (isInstalled()) ::sigaction(SIGSEGV, &previousAction, nullptr);
}

}  // namespace weft::detail
