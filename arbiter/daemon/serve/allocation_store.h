#pragma once

#include <sys/types.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/file_descriptor.h"

namespace weft::arbiter {

// A mistake in an allocation's file, which trying again would not mend.
struct BadAllocationFile : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The folder that --allocations names, with a file NAME.toml and a folder NAME for each allocation.
// It holds a lock that keeps a second daemon out. Allocations owns it, and only the main thread
// calls it. Failures are thrown as std::runtime_error.
//
// Only root can write the store itself, but a container may be able to write the folder that it has
// mounted. So whatever goes into such a folder is made in the store, and then renamed into place.
// That follows no link, and waits for nothing that the container has left there.
class AllocationStore {
 public:
  // An allocation's listening socket.
  struct Socket {
    support::FileDescriptor listener;
    // Of its file. The kernel gives that number to no other file while the socket is open.
    ino_t inode = 0;
  };

  // Makes the folder if it is missing.
  explicit AllocationStore(std::string path);

  // False once the folder has been removed, or another has taken its path.
  bool isInPlace() const;
  // The names of all its files and folders.
  std::vector<std::string> list() const;
  // The path of an allocation's file, for messages.
  std::string fileOf(const std::string& name) const;
  // The text of that file. Nothing if there is none.
  std::optional<std::string> read(const std::string& name) const;

  // These two make the allocation's folder if it is missing. The first gives it a copy of each file
  // in the folder `source`, and leaves alone the copies that are right.
  void copyFiles(const std::string& source, const std::string& name) const;
  Socket listen(const std::string& name) const;

  bool hasFolder(const std::string& name) const { return static_cast<bool>(openFolder(name)); }
  // Whether the socket's file is still in the allocation's folder.
  bool holds(const std::string& name, const Socket& socket) const;
  void removeSocket(const std::string& name) const;

 private:
  void closeToOthers() const;
  support::FileDescriptor openFolder(const std::string& name) const;
  support::FileDescriptor makeFolder(const std::string& name) const;
  void writeDraft(const std::string& content, mode_t mode) const;
  void moveDraft(const support::FileDescriptor& folder, const std::string& name,
                 const std::string& file) const;
  [[noreturn]] void fail(const std::string& action, const std::string& entry,
                         const std::string& remedy) const;

  std::string path_;
  support::FileDescriptor store_;
};

}  // namespace weft::arbiter
