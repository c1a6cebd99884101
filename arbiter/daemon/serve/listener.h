#pragma once

#include <sys/types.h>

#include <set>
#include <string>

#include "support/file_descriptor.h"

namespace weft::arbiter {

// The listening socket and its file, whose ACL says who can connect; at first only root can.
// runService() owns it, and only the main thread calls it.
class Listener {
 public:
  // Replaces a socket file that nothing listens on. Throws std::runtime_error.
  explicit Listener(std::string path);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  int fd() const { return socket_.get(); }
  // True if the kernel cannot keep clients from attaching descriptors to their messages.
  bool letsDescriptorsIn() const { return letsDescriptorsIn_; }

  // Lets exactly these connect, besides root.
  void admit(const std::set<uid_t>& users, const std::set<gid_t>& groups);

 private:
  std::string path_;
  support::FileDescriptor socket_;
  // The file itself, so that nobody can swap it for a link before we change its permissions.
  support::FileDescriptor file_;
  bool letsDescriptorsIn_ = true;
};

// A socket that is yet to be bound. Every message on its connections says who sent it, and where
// the kernel can see to that, none carries descriptors. Throws std::system_error.
support::FileDescriptor makeServerSocket();

// Removes a socket file that nothing listens on, and leaves anything else.
void removeStaleSocket(const std::string& path);

}  // namespace weft::arbiter
