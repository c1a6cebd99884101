#pragma once

#include <string>

#include "testbed/programs.h"

namespace weft::testbed {

// A new top-level cgroup with `cpu.idle` set, whose processes run only when nothing else wants the
// CPU. It works on cgroup v1 and v2, and changes no cgroup that exists.
//
// A Testbed owns one for its batch jobs, and calls it from one thread.
class IdleCgroup {
 public:
  // Throws Unavailable if the kernel, the mounts or the caller's rights do not allow one.
  IdleCgroup();
  IdleCgroup(const IdleCgroup&) = delete;
  IdleCgroup& operator=(const IdleCgroup&) = delete;
  // Waits for the processes that are still exiting, and removes the cgroup.
  ~IdleCgroup();

  const std::string& path() const { return path_; }

  // What to put in front of a command to run it in this cgroup.
  CommandLine launcher() const;

 private:
  std::string path_;
};

}  // namespace weft::testbed
