#pragma once

#include <atomic>
#include <deque>
#include <thread>
#include <vector>

#include "weft/condition_variable.h"
#include "weft/mutex.h"
#include "weft/wait_group.h"

namespace weft::detail {

// The helper threads behind runComputation(). The Runtime owns it, and user threads call it. The
// first call starts the helpers, so a program that makes none does not have them.
//
// The kernel may leave a helper without a CPU for long, at any instruction. That is why the locks
// here are Weft's own. A caller that waits for one keeps its core only if the helper was stopped
// within the few instructions for which it holds a wait queue's spin lock.
class Computations {
 public:
  // `grantableCores` is the most cores that the process could be granted.
  explicit Computations(int grantableCores) : grantableCores_(grantableCores) {}
  ~Computations();

  // Returns when a helper has made the call.
  void run(void (*function)(void*), void* argument);

  // Whether any call is running or waiting to. Any thread may ask.
  bool areUnderWay() const { return underWay_.load(std::memory_order_relaxed) != 0; }

 private:
  struct Call {
    void (*function)(void*);
    void* argument;
    WaitGroup done{1};
  };

  void startHelpers();
  void serve();

  const int grantableCores_;
  std::atomic<int> underWay_{0};
  // It guards the rest.
  Mutex mutex_;
  ConditionVariable changed_;
  std::deque<Call*> calls_;
  std::vector<std::thread> helpers_;
  bool stopping_ = false;
};

}  // namespace weft::detail
