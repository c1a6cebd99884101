#include "host/supervise/spare_threads.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <list>
#include <mutex>

#include "host/supervise/own_threads.h"
#include "host/worker/signal_safe_lock.h"

namespace weft::host {
namespace {

// One spare thread. It is free while it has no function.
struct Spare {
  pthread_t thread{};
  void* (*function)(void*) = nullptr;
  void* argument = nullptr;
  // The function has returned, and nobody has joined the thread yet.
  bool isDone = false;
};

// All of them. It is never destroyed.
struct Spares {
  std::mutex mutex;
  std::condition_variable changed;
  std::list<Spare> all;
  bool areEnding = false;
};

// Null until the first is added.
std::atomic<Spares*> spares = nullptr;

// Undoes what a thread of the runtime does to itself.
void resetThread() {
  exchangeSignalMask(~(hosting::bitOf(__SIGRTMIN) | hosting::bitOf(__SIGRTMIN + 1)));
  const stack_t noStack{.ss_flags = SS_DISABLE};
  ::sigaltstack(&noStack, nullptr);
  const sched_param none{};
  if (::sched_getscheduler(0) == SCHED_BATCH) ::sched_setscheduler(0, SCHED_OTHER, &none);
}

void serve() {
  Spares& pool = *spares;
  std::unique_lock lock(pool.mutex);
  Spare& self = pool.all.emplace_back(Spare{::pthread_self()});
  for (;;) {
    ::pthread_setname_np(self.thread, "weft-spare");
    pool.changed.notify_all();
    const auto hasWork = [&] { return self.function != nullptr && !self.isDone; };
    pool.changed.wait(lock, [&] { return hasWork() || pool.areEnding; });
    if (!hasWork()) return;
    lock.unlock();
    self.function(self.argument);
    resetThread();
    lock.lock();
    self.isDone = true;
  }
}

}  // namespace

void addSpareThreads(int count) {
  static std::mutex adding;
  const std::lock_guard oneAtATime(adding);
  if (spares == nullptr) spares = new Spares;
  Spares& pool = *spares;
  std::unique_lock lock(pool.mutex);
  while (std::ssize(pool.all) < count && !pool.areEnding) {
    const std::size_t before = pool.all.size();
    lock.unlock();
    if (startOwnThread(serve, /*mayBeSpare=*/false) != 0) return;
    lock.lock();
    pool.changed.wait(lock, [&] { return pool.all.size() > before; });
  }
}

bool runOnSpareThread(pthread_t* thread, void* (*function)(void*), void* argument) {
  Spares* const pool = spares;
  if (pool == nullptr) return false;
  const std::lock_guard lock(pool->mutex);
  const auto spare = std::ranges::find(pool->all, nullptr, &Spare::function);
  if (spare == pool->all.end() || pool->areEnding) return false;
  spare->function = function;
  spare->argument = argument;
  *thread = spare->thread;
  pool->changed.notify_all();
  return true;
}

bool joinSpareThread(pthread_t thread) {
  Spares* const pool = spares;
  if (pool == nullptr) return false;
  std::unique_lock lock(pool->mutex);
  const auto spare = std::ranges::find(pool->all, thread, &Spare::thread);
  if (spare == pool->all.end()) return false;
  pool->changed.wait(lock, [&] { return spare->isDone; });
  *spare = {thread};
  return true;
}

bool hasSpareThreads() { return spares != nullptr; }

void endSpareThreads() {
  Spares* const pool = spares;
  if (pool == nullptr) return;
  const std::lock_guard lock(pool->mutex);
  pool->areEnding = true;
  pool->changed.notify_all();
}

void forgetSpareThreads() { spares = nullptr; }

}  // namespace weft::host
