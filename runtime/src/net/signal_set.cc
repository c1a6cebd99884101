// A signal reaches a SignalSet in one of two ways. If any thread accepts it, a handler writes its
// number to the set's pipe. If every thread blocks it, it stays pending, and the set's signalfd has
// it. A signalfd alone would not do, because threads that exist already cannot be made to block.

#include "weft/signal_set.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <stdexcept>
#include <string>
#include <vector>

#include "os/kernel_wait.h"
#include "support/error.h"
#include "support/file_descriptor.h"

// This is sigaction() under the C library's second name, which ThreadSanitizer does not replace.
// Its replacement puts a handler off until the thread next calls the C library, and a thread that
// waits in Weft may never do that. So the handler below must not call the sanitizer's runtime.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __sigaction(int, const struct sigaction*, struct sigaction*) noexcept;

#if __has_attribute(disable_sanitizer_instrumentation)
#define WEFT_UNINSTRUMENTED __attribute__((disable_sanitizer_instrumentation))
#else
#define WEFT_UNINSTRUMENTED __attribute__((no_sanitize_thread))
#endif

namespace weft {
namespace {

using support::FileDescriptor;

// What the handler knows of one signal. The SignalSet that has the signal fills it in.
struct Catcher {
  // The process whose SignalSet has the signal, or 0. A forked child finds its parent here.
  std::atomic<pid_t> process{0};
  // The end of the pipe to write to, or -1.
  std::atomic<int> pipe{-1};
  // 1 while the number is in the pipe, so that no flood of one signal can fill the pipe.
  std::atomic<int> isPending{0};
  // How many handlers may be about to write to the pipe.
  std::atomic<int> handlers{0};
  struct sigaction earlier {};
};
constinit Catcher catchers[NSIG];

WEFT_UNINSTRUMENTED void handle(int number) {
  int* const error = __errno_location();
  const int savedError = *error;
  Catcher& catcher = catchers[number];
  const pid_t self = ::getpid();
  if (catcher.process.load() == self) {
    catcher.handlers.fetch_add(1);
    if (const int pipe = catcher.pipe.load(); pipe >= 0 && catcher.isPending.exchange(1) == 0) {
      ::syscall(SYS_write, pipe, &number, sizeof number);
    }
    catcher.handlers.fetch_sub(1);
  } else {
    // This is a forked child, or the set has just gone. The signal arrives again on return.
    if (catcher.process.load() != 0) __sigaction(number, &catcher.earlier, nullptr);
    ::syscall(SYS_tgkill, self, ::gettid(), number);
  }
  *error = savedError;
}

bool reportsFault(int number) {
  return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL;
}

void startCatching(int number, int pipe) {
  Catcher& catcher = catchers[number];
  const pid_t owner = catcher.process.exchange(::getpid());
  if (owner == ::getpid()) {
    throw std::logic_error("another weft::SignalSet has signal " + std::to_string(number) +
                           "; share that one, or destroy it first");
  }
  // A thread of the parent may have been in the handler at the fork.
  if (owner != 0) catcher.handlers.store(0);
  catcher.isPending.store(0);
  catcher.pipe.store(pipe);
  struct sigaction action {};
  action.sa_handler = handle;
  action.sa_flags = SA_RESTART | SA_ONSTACK;
  struct sigaction earlier {};
  __sigaction(number, &action, &earlier);
  if (earlier.sa_handler != handle) catcher.earlier = earlier;
}

void stopCatching(int number, int pipe) {
  Catcher& catcher = catchers[number];
  // In a forked child, a set of the child's own may have taken the signal over.
  if (catcher.pipe.load() != pipe) return;
  __sigaction(number, &catcher.earlier, nullptr);
  catcher.pipe.store(-1);
  for (detail::Backoff backoff;
       catcher.process.load() == ::getpid() && catcher.handlers.load() != 0;) {
    backoff.pause();
  }
  catcher.process.store(0);
}

}  // namespace

struct SignalSet::Parts {
  ~Parts() {
    for (const int number : caught) stopCatching(number, writeEnd.get());
  }

  // The number of a signal that has arrived, or 0.
  int take() const {
    if (int number = 0; ::read(readEnd.get(), &number, sizeof number) > 0) {
      catchers[number].isPending.store(0);
      return number;
    }
    signalfd_siginfo info{};
    return ::read(blocked.get(), &info, sizeof info) > 0 ? static_cast<int>(info.ssi_signo) : 0;
  }

  const pid_t process = ::getpid();
  FileDescriptor readEnd;
  FileDescriptor writeEnd;
  // The signalfd.
  FileDescriptor blocked;
  // An epoll set of the pipe and the signalfd. With it a wait needs no further descriptor, and so
  // works in a process that has run out of them.
  Descriptor either;
  std::vector<int> caught;
};

SignalSet::SignalSet(std::span<const int> signals) : parts_(std::make_unique<Parts>()) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int number : signals) {
    if (number == SIGKILL || number == SIGSTOP || reportsFault(number) ||
        ::sigaddset(&set, number) != 0) {
      throw std::invalid_argument("a weft::SignalSet cannot catch signal " +
                                  std::to_string(number));
    }
  }
  std::array<int, 2> ends{-1, -1};
  if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) == 0) {
    parts_->readEnd.reset(ends[0]);
    parts_->writeEnd.reset(ends[1]);
    parts_->blocked.reset(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  }
  FileDescriptor either(parts_->blocked ? ::epoll_create1(EPOLL_CLOEXEC) : -1);
  for (const int source : {ends[0], parts_->blocked.get()}) {
    epoll_event event{.events = EPOLLIN};
    if (!either || ::epoll_ctl(either.get(), EPOLL_CTL_ADD, source, &event) != 0) {
      support::throwErrno("cannot open a weft::SignalSet's four descriptors; check ulimit -n");
    }
  }
  parts_->either = Descriptor::adopt(either.release()).orThrow("cannot make a weft::SignalSet");
  parts_->caught.reserve(signals.size());
  for (int number = 1; number < NSIG; ++number) {
    if (::sigismember(&set, number) != 1) continue;
    startCatching(number, ends[1]);
    parts_->caught.push_back(number);
  }
}

SignalSet::~SignalSet() = default;

IoResult<int> SignalSet::wait(Deadline deadline, const std::stop_token& stop) {
  if (parts_->process != ::getpid()) {
    throw std::logic_error(
        "a weft::SignalSet cannot wait across fork(); make another in the child");
  }
  for (;;) {
    if (const auto error = parts_->either.waitReadable(deadline, stop)) return {0, error};
    if (const int number = parts_->take()) return {number};
  }
}

}  // namespace weft
