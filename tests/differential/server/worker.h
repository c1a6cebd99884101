#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "support/file_descriptor.h"

namespace weft::differential {

// One of the server's event loops. It waits in epoll_wait() on an instance of its own, and each
// event makes it take a *turn*: it runs a function that the director has given it. The director is
// a thread that never waits in epoll_wait(), and it makes all calls but serve().
class Worker {
 public:
  using Turn = std::function<void()>;
  // Chooses the constructor for a loop that the calling thread will run with serve().
  struct OnThisThread {};

  // Starts a thread that runs the loop, with no signal blocked.
  explicit Worker(std::string name);
  Worker(std::string name, OnThisThread);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // Runs the loop, until a turn ends the thread or stop() is called.
  void serve();

  // Returns once the turn has begun, and has probably reached the call that it blocks in.
  void start(Turn turn);
  // Waits for the end of that turn, and adds its notes to the director's.
  void finish();
  void run(Turn turn);
  bool isInTurn() const { return finished_ != given_; }

  // Makes serve() return.
  void stop();
  // Called in a turn, it makes serve() return after that turn, without another wait.
  void leaveAfterTurn() { isLeaving_ = true; }
  bool isLeaving() const { return isLeaving_; }
  // Waits for the end of a thread that was stopped or cancelled or has exited. Returns its result.
  void* join();

  const std::string& name() const { return name_; }
  pthread_t thread() const { return thread_; }
  // The id that its thread had before it first waited.
  pid_t tid() const { return tid_; }
  int epoll() const { return epoll_.get(); }
  bool isOnSignalStack(const void* address) const {
    return address >= &signalStack_.front() && address <= &signalStack_.back();
  }
  // How often its epoll_wait() has failed with EINTR.
  int interruptions() const { return interruptions_; }
  // Whether its last turn began on a kernel thread other than its own.
  bool wasOnCore() const { return wasOnCore_; }

  // The worker of the calling thread, or null. A signal handler may call this.
  static Worker* current();

 private:
  void give(Turn turn);
  void awaitEvent();

  const std::string name_;
  const support::FileDescriptor epoll_;
  const support::FileDescriptor event_;
  std::vector<char> signalStack_;
  pthread_t thread_{};
  bool isJoinable_ = false;
  std::atomic<pid_t> tid_ = 0;
  // The director writes the turn before it raises `given_`, and reads the notes once `finished_`
  // has caught up.
  Turn turn_;
  std::string notes_;
  std::atomic<int> given_ = 0;
  std::atomic<int> begun_ = 0;
  std::atomic<int> finished_ = 0;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> isLeaving_ = false;
  std::atomic<int> interruptions_ = 0;
  std::atomic<bool> wasOnCore_ = false;
};

// Makes a system call without the C library, so that nothing can wrap it.
long rawSystemCall(long number, long first = 0, long second = 0, long third = 0);

}  // namespace weft::differential
