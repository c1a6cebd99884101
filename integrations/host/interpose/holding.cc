#include "host/interpose/holding.h"

#include "host/interpose/wrapping.h"
#include "host/supervise/hosting_state.h"
#include "host/worker/brief_pause.h"
#include "host/worker/workers.h"

namespace weft::host {
namespace {

// A worker may be in a handler that takes long, or that waits for the caller.
constexpr std::chrono::seconds kLongestWaitForMasks{1};

bool isUnneeded() {
  return (hasHostingEnded() && !hasOwnThreads()) || !Workers::all().isOwnProcess();
}

template <typename Action>
void withWorker(pthread_t thread, Action action) {
  Workers::all().forEach([&](Worker& worker) {
    if (worker.handle() == thread) action(worker);
  });
}

bool othersHaveOwnMasks() {
  bool haveAll = true;
  Workers::all().forEach([&](const Worker& worker) {
    if (&worker != Worker::current() && !worker.hasOwnMask()) haveAll = false;
  });
  return haveAll;
}

}  // namespace

void holdThread(pthread_t thread, Departure cause) {
  if (isUnneeded()) return;
  withWorker(thread, [](Worker& worker) { worker.hold(); });
  for (;; pauseBriefly()) {
    bool isAway = false;
    withWorker(thread,
               [&](Worker& worker) { isAway = worker.recall(Worker::Urgency::kAtOnce, cause); });
    if (!isAway) return;
  }
}

void releaseThread(pthread_t thread) {
  if (!isUnneeded()) withWorker(thread, [](Worker& worker) { worker.release(); });
}

bool holdAllThreads() {
  returnToKernelThread(Departure::kThread);
  if (isUnneeded()) return false;
  Workers::all().closeGate();
  while (Workers::all().recallAll(Worker::Urgency::kAtOnce, Departure::kThread)) pauseBriefly();
  return true;
}

void settleSignals() {
  if (!holdAllThreads()) return;
  const Deadline deadline = kLongestWaitForMasks;
  for (; !othersHaveOwnMasks() && !deadline.hasPassed(); pauseBriefly()) continue;
  Workers::all().openGate();
}

}  // namespace weft::host
