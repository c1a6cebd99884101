#pragma once

#include <atomic>
#include <csignal>

#include "worker.h"

namespace weft::differential {

// Handles one signal for as long as it lives, and keeps what the handler last saw. A scene owns it,
// and there is one at a time.
class Catcher {
 public:
  // `flags` are added to SA_SIGINFO. The handler runs with SIGWINCH blocked.
  explicit Catcher(int number, int flags = 0);
  Catcher(const Catcher&) = delete;
  Catcher& operator=(const Catcher&) = delete;
  ~Catcher();

  // How often the handler has run.
  const std::atomic<int>& count() const { return count_; }
  void awaitCount(int count) const;
  // The worker on whose thread it last ran, or null.
  const Worker* worker() const { return worker_; }
  // Notes where it last ran, and what it was told.
  void noteLast() const;

 private:
  static void handle(int number, siginfo_t* info, void* context);

  const int number_;
  struct sigaction before_ = {};
  std::atomic<int> count_ = 0;
  siginfo_t info_{};
  sigset_t mask_{};
  const Worker* worker_ = nullptr;
  pid_t tid_ = 0;
  bool onSignalStack_ = false;
};

// Notes the parts of a siginfo_t that mean something for its kind.
void noteSignal(const siginfo_t& info);

}  // namespace weft::differential
