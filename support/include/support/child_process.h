#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/file_descriptor.h"

namespace weft::support {

// Starts a program, and stops it when destroyed. The fixture or test that needs the program owns
// this object, and calls it from one thread at a time.
//
// The child leads a process group of its own, so that a terminal's Ctrl-C reaches only the parent.
// The child gets SIGTERM if the thread that started it ends, so start it on a thread that outlives
// it.
class ChildProcess {
 public:
  // How to start the program.
  struct Options {
    // "NAME=value" entries that add to, or replace, this process's environment.
    std::vector<std::string> environment;
    // Keep standard output and standard error for output() and errors(), else inherit them.
    bool capture = true;
    // Runs in the child between fork and exec, so it must be async-signal-safe.
    std::function<void()> beforeExec;
  };

  // Starts `command`, searching PATH. Throws std::system_error if it cannot be run.
  explicit ChildProcess(const std::vector<std::string>& command);
  ChildProcess(const std::vector<std::string>& command, const Options& options);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { stop(); }

  pid_t pid() const { return pid_; }

  // Sends a signal to the child alone. Does nothing once it has been reaped.
  void signal(int number);

  // The exit status (128 + the number of a fatal signal), or nothing if it is still running after
  // `timeout`. When the child ends, what is left of its process group is killed.
  std::optional<int> wait(std::chrono::milliseconds timeout);

  // Sends `number`, then SIGKILL if the child outlives `grace`. Returns the exit status.
  int stop(int number = SIGTERM, std::chrono::milliseconds grace = std::chrono::seconds(10));

  // All that the child has written so far.
  std::string output() const;
  std::string errors() const;

 private:
  pid_t pid_ = -1;
  std::optional<int> status_;
  FileDescriptor output_;
  FileDescriptor errors_;
};

}  // namespace weft::support
