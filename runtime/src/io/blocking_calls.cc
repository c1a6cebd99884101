#include "io/blocking_calls.h"

#include <pthread.h>

#include <cstdio>
#include <utility>

#include "sched/run_ref.h"
#include "support/refusals.h"
#include "weft/blocking_call.h"

namespace weft::detail {
namespace {

thread_local bool helping = false;

}  // namespace

bool keepsRuntimeAlive() { return Dispatcher::current() != nullptr || helping; }

void markCallerAsHelper() { helping = true; }

BlockingCalls::BlockingCalls(int maxHelpers) : maxHelpers_(maxHelpers) {
  const std::lock_guard lock(mutex_);
  addHelper();
}

BlockingCalls::~BlockingCalls() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void BlockingCalls::run(void (*function)(void*), void* argument) {
  Call call{function, argument};
  {
    const std::lock_guard lock(mutex_);
    calls_.push_back(&call);
  }
  changed_.notify_one();
  call.done.wait();
}

bool BlockingCalls::areUnderWay() {
  const std::lock_guard lock(mutex_);
  return busy_ != 0 || !calls_.empty();
}

void BlockingCalls::addHelper() {
  helpers_.reserve(helpers_.size() + 1);
  helpers_.push_back(support::startThread(&BlockingCalls::serve, this));
}

void BlockingCalls::serve() {
  ::pthread_setname_np(::pthread_self(), "weft-blocking");
  markCallerAsHelper();
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return stopping_ || !calls_.empty(); });
    if (calls_.empty()) return;
    Call& call = *calls_.front();
    calls_.pop_front();
    if (++busy_ == helpers_.size() && helpers_.size() < maxHelpers_) {
      try {
        addHelper();
      } catch (const std::exception& error) {
        if (!std::exchange(hasExplainedRefusal_, true)) {
          std::fprintf(stderr, "weft: only %zu runBlocking() calls can be under way at once: %s\n",
                       helpers_.size(), error.what());
        }
      }
    }
    lock.unlock();
    call.function(call.argument);
    call.done.done();
    lock.lock();
    --busy_;
  }
}

void runBlocking(void (*call)(void*), void* argument) {
  if (Dispatcher::current() != nullptr) {
    RunPart<BlockingCalls>::get().run(call, argument);
  } else {
    call(argument);
  }
}

}  // namespace weft::detail
