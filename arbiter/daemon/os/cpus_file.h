#pragma once

#include <optional>
#include <string>

#include "daemon/os/hierarchy.h"
#include "support/file_descriptor.h"

namespace weft::arbiter {

// One group's cpuset.cpus, kept open so that a change costs one system call. Cpusets and Fences
// have one for each of their groups, and only the main thread calls it.
class CpusFile {
 public:
  // Throws std::system_error.
  CpusFile(const Hierarchy& hierarchy, std::string group);

  const std::string& group() const { return group_; }

  // What the file is meant to hold, in the kernel's list format.
  const std::string& expected() const { return expected_; }
  // False if the kernel refused the last write.
  bool written() const { return written_; }
  // What the file holds now. Nothing if the group, or its cpuset controller, has gone.
  std::optional<std::string> actual() const;

  // Writes `cpus` unless that has been done. False (with errno set) on failure.
  bool set(const std::string& cpus);

  enum class Check { kIntact, kRepaired, kBroken };
  // Undoes what another writer has done.
  Check repair();

 private:
  bool open();
  bool write();

  std::string group_;
  std::string path_;
  support::FileDescriptor file_;
  std::string expected_;
  bool written_ = true;
};

}  // namespace weft::arbiter
