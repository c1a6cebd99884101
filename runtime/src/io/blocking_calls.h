#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "weft/wait_group.h"

namespace weft::detail {

// Whether the caller is a user thread or the helper of one, and so cannot wait for them all to end.
bool keepsRuntimeAlive();
// Makes that true of the calling kernel thread, for good.
void markCallerAsHelper();

// The helper threads behind runBlocking(). The Runtime owns it, and user threads call it. Each
// helper is started by another helper, because one that a user thread started would inherit that
// thread's granted CPU.
class BlockingCalls {
 public:
  explicit BlockingCalls(int maxHelpers);
  ~BlockingCalls();

  // Returns when a helper has made the call.
  void run(void (*function)(void*), void* argument);

  // Whether any call is running or waiting to.
  bool areUnderWay();

 private:
  struct Call {
    void (*function)(void*);
    void* argument;
    WaitGroup done{1};
  };

  // Needs the mutex.
  void addHelper();
  void serve();

  const std::size_t maxHelpers_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Call*> calls_;
  std::vector<std::thread> helpers_;
  // Helpers that are in a call.
  std::size_t busy_ = 0;
  bool stopping_ = false;
  bool hasExplainedRefusal_ = false;
};

}  // namespace weft::detail
