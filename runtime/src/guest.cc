#include "guest.h"

#include "scheduler_ref.h"
#include "support/error.h"

namespace weft::detail {
namespace {

// For a placement, and for the C library's own signals, which cannot be blocked.
constexpr std::size_t kSideStackSize = std::size_t{64} * 1024;

[[gnu::tls_model("initial-exec")]] thread_local Guest* guestOfThisThread = nullptr;

// Not through the C library, whose functions the guest's host may have interposed.
void setSignalMask(const sigset_t& mask, sigset_t* previous) {
  rawSyscall(SYS_rt_sigprocmask, SIG_SETMASK, reinterpret_cast<long>(&mask),
             reinterpret_cast<long>(previous), _NSIG / 8);
}

}  // namespace

Guest::Guest()
    : thread_(takeRecord()),
      sideStack_(std::make_unique_for_overwrite<std::byte[]>(kSideStackSize)) {
  thread_.threadPointer = threadPointer();
  thread_.word.store(liveWord(thread_.word.load(), kDefaultClass));
  side_.prepare({sideStack_.get(), kSideStackSize}, keepHouse);
  guestOfThisThread = this;
}

Guest::~Guest() {
  WEFT_CHECK(!away_, "a guest thread ended away from home");
  side_.discard();
  retire(thread_);
  returnRecord(thread_);
}

// Once the guest is placed, it and this loop share their thread-local storage, which from then on
// only the guest may touch.
void Guest::keepHouse(Context::Transfer transfer) {
  Context::finishFirstSwitch(transfer);
  Guest& self = *guestOfThisThread;
  for (;;) {
    {
      const SchedulerRef scheduler;
      scheduler.get()->countOutsideCreation();
      scheduler.get()->place(self.thread_);
    }
    while (self.arrival_.exchange(0, std::memory_order_acquire) == 0) futexWait(&self.arrival_, 0);
    self.side_.jumpTo(self.thread_.context);
  }
}

void Guest::leaveHome() {
  if (away_) return;
  sigset_t all;
  ::sigfillset(&all);
  setSignalMask(all, &signalsAtHome_);
  thread_.context.jumpTo(side_);
  thread_.core->resumeGuest();
  away_ = true;
}

void Guest::goHome() {
  if (!away_) return;
  away_ = false;
  thread_.core->dismissGuest(&arrival_);
  setSignalMask(signalsAtHome_, nullptr);
}

bool Guest::watch(int fd) { return SchedulerRef().require().poller().watch(fd, thread_); }

void Guest::unwatch(int fd) { SchedulerRef().require().poller().unwatch(fd); }

void Guest::forgetReadiness() {
  if ((thread_.word.load(std::memory_order_relaxed) & kReady) != 0) thread_.word.fetch_and(~kReady);
}

bool Guest::awaitReadiness(Deadline deadline) {
  for (;;) {
    const Word word = thread_.word.load(std::memory_order_acquire);
    if ((word & kReady) != 0) return true;
    if (deadline.hasPassed()) return false;
    thread_.core->suspendGuest(word, deadline.time());
  }
}

void Guest::yield() { thread_.core->suspendGuest(kRunnable, kNever); }

}  // namespace weft::detail
