#pragma once

#include <sys/types.h>

#include <stdexcept>
#include <string>

#include "support/file_descriptor.h"

namespace weft::host {

// Nothing exists at the path of the arbiter's socket.
class ArbiterMissing : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Connects with the caller's own rights. Throws ArbiterMissing, or std::runtime_error.
support::FileDescriptor connectDirectly(const std::string& socket);

// A server's way to its *keeper*: a small process that connects to the arbiter on its behalf.
//
// The arbiter gives a connection the rights of whoever made it. A server that root starts soon has
// neither those rights nor, after chroot(), a path to the socket. Yet each of its processes needs
// connections of its own, and new ones whenever the arbiter starts. So `weft run` leaves a keeper
// behind, which does nothing else, and which ends when the last process of the server has.
//
// This is a plain value, which names a descriptor that all processes of the server inherit. Any
// thread may call it.
class Keeper {
 public:
  // The argv[0] with which `weft` must call serve().
  static constexpr const char* kName = "weft-keeper";

  // Starts a keeper that is no child of the caller's. Returns the text for inherit(), or an empty
  // one if it could not. The caller must be `weft`, and have only one thread.
  static std::string start(const std::string& socket);
  // The keeper's main(). Requests come on standard input.
  static int serve(const std::string& socket);

  // An empty or stale `text` stands for no keeper.
  static Keeper inherit(const std::string& text);

  // -1 if there is no keeper, or the descriptor has been closed. It is async-signal-safe.
  int fd() const;

  // Says whether programs that this process executes get the descriptor. False if there is no
  // keeper. It is async-signal-safe too.
  bool setInheritable(bool isInheritable) const;

  // Returns no descriptor if there is no keeper, or it does not answer. Throws what
  // connectDirectly() threw in the keeper.
  support::FileDescriptor connect() const;

 private:
  int fd_ = -1;
  // The server may close the descriptor, and use its number for something else.
  ino_t inode_ = 0;
};

}  // namespace weft::host
