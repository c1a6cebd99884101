#include "sched/waiting.h"

#include <pthread.h>

#include "sched/retire.h"
#include "sched/retry_patiently.h"
#include "sched/run_ref.h"
#include "support/error.h"

namespace weft::detail {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local Thread* plainRecord = nullptr;

void retirePlainThread(void* record) {
  Thread& self = *static_cast<Thread*>(record);
  support::noteRelease(&self.joiners);
  retire(self);
  plainRecord = nullptr;
  returnRecord(self);
}

// A key's destructor, unlike a thread_local's, also covers a use from another destructor.
pthread_key_t exitKey() {
  static const pthread_key_t key = [] {
    pthread_key_t made;
    WEFT_CHECK(::pthread_key_create(&made, retirePlainThread) == 0, "out of pthread keys");
    return made;
  }();
  return key;
}

void keepCallerAfterFork() {
  if (Dispatcher* core = Dispatcher::current()) {
    plainRecord = &core->running();
    plainRecord->dispatcher = nullptr;
    plainRecord->word.fetch_or(kKernel);
    Dispatcher::detach();
  }
  if (plainRecord == nullptr) return;
  plainRecord->epoch = processEpoch.load();
  // Its joiners stayed in the parent.
  plainRecord->word.fetch_and(~kJoined);
  new (&plainRecord->joiners) WaitQueue;
}

}  // namespace

[[gnu::noinline]] Thread& plainThreadRecord() noexcept {
  asm volatile("");  // As in Dispatcher::current().
  if (plainRecord == nullptr) {
    keepForkingThreads();
    plainRecord = &takeRecord();
    plainRecord->word.store(liveWord(plainRecord->word.load(), kDefaultClass) | kKernel);
    ::pthread_setspecific(exitKey(), plainRecord);
  }
  return *plainRecord;
}

void awaitStopCallback(const std::atomic<bool>& isRunning) noexcept {
  retryPatiently([&] { return !isRunning.load(std::memory_order_acquire); });
}

void keepForkingThreads() noexcept { atForkInChild(ForkStep::kForkingThread, keepCallerAfterFork); }

void suspendPlainThread(Thread& self, Word seen, Time deadline) noexcept {
  if (!tryPark(self, seen)) return;
  futexWait(&self.word, static_cast<std::uint32_t>(seen | kParked), deadline);
  self.word.fetch_and(~kParked, std::memory_order_relaxed);
}

[[gnu::hot]] void unpark(Thread& thread, Word word) noexcept {
  if ((word & kKernel) != 0) return futexWake(&thread.word);
  if (thread.epoch != processEpoch.load(std::memory_order_relaxed)) return;
  // A runtime does not stop while it has a thread, so there is one.
  const RunRef run;
  run.placer()->placeUnparked(run.dispatcher(), thread, word);
}

}  // namespace weft::detail
