#include "daemon/serve/listener.h"

#include <fcntl.h>
#include <sys/acl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <stdexcept>

#include "daemon/os/log.h"
#include "protocol/channel.h"
#include "support/error.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

using support::FileDescriptor;
using support::printable;

// Since Linux 6.16; its number differs on these two architectures, where we go without.
#if defined(SO_PASSRIGHTS)
constexpr int kPassRights = SO_PASSRIGHTS;
#elif defined(__sparc__) || defined(__hppa__)
constexpr int kPassRights = -1;
#else
constexpr int kPassRights = 83;
#endif

FileDescriptor makeSocket() {
  FileDescriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) support::throwErrno("cannot create a socket");
  return socket;
}

// Throws unless `path` is free, or can be made so.
void makeRoomAt(const std::string& path) {
  removeStaleSocket(path);
  struct stat file {};
  if (::lstat(path.c_str(), &file) != 0) return;
  if (!S_ISSOCK(file.st_mode)) {
    throw std::runtime_error(printable(path) + " exists and is no socket; name another --socket");
  }
  throw std::runtime_error("the socket " + printable(path) +
                           " is already in use; stop its owner or name another --socket");
}

}  // namespace

FileDescriptor makeServerSocket() {
  FileDescriptor socket = makeSocket();
  // Connections inherit both options.
  const int on = 1;
  const int off = 0;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
  ::setsockopt(socket.get(), SOL_SOCKET, kPassRights, &off, sizeof off);
  return socket;
}

void removeStaleSocket(const std::string& path) {
  const sockaddr_un address = socketAddress(path);
  struct stat file {};
  if (::lstat(path.c_str(), &file) != 0 || !S_ISSOCK(file.st_mode)) return;
  const FileDescriptor probe = makeSocket();
  if (::connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
      errno == ECONNREFUSED) {
    ::unlink(path.c_str());
  }
}

Listener::Listener(std::string path) : path_(std::move(path)), socket_(makeServerSocket()) {
  const sockaddr_un address = socketAddress(path_);
  makeRoomAt(path_);
  if (path_.starts_with("/run/weft/")) ::mkdir("/run/weft", 0755);

  int passes = 1;
  socklen_t size = sizeof passes;
  letsDescriptorsIn_ =
      ::getsockopt(fd(), SOL_SOCKET, kPassRights, &passes, &size) != 0 || passes != 0;

  const mode_t mask = ::umask(0177);
  const int bound = ::bind(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
  ::umask(mask);
  if (bound != 0 || ::listen(fd(), SOMAXCONN) != 0) {
    throw std::runtime_error("cannot listen on " + printable(path_) + " (" + std::strerror(errno) +
                             "); name a --socket in a directory that exists");
  }
  file_.reset(::open(path_.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat file {};
  if (::fstat(file_.get(), &file) != 0 || !S_ISSOCK(file.st_mode) || file.st_uid != ::geteuid()) {
    throw std::runtime_error(printable(path_) + " was replaced; use a directory that is root's");
  }
}

Listener::~Listener() {
  struct stat ours {};
  struct stat present {};
  if (::fstat(file_.get(), &ours) == 0 && ::lstat(path_.c_str(), &present) == 0 &&
      ours.st_ino == present.st_ino) {
    ::unlink(path_.c_str());
  }
}

void Listener::admit(const std::set<uid_t>& users, const std::set<gid_t>& groups) {
  std::string entries;
  for (const uid_t user : users) {
    if (user != 0) entries += ",u:" + std::to_string(user) + ":rw-";
  }
  for (const gid_t group : groups) entries += ",g:" + std::to_string(group) + ":rw-";
  if (!entries.empty()) entries += ",m::rw-";

  const std::string file = "/proc/self/fd/" + std::to_string(file_.get());
  acl_t list = acl_from_text(("u::rw-,g::---,o::---" + entries).c_str());
  const bool done = list != nullptr && acl_set_file(file.c_str(), ACL_TYPE_ACCESS, list) == 0;
  const int cause = errno;
  acl_free(list);
  if (!done && !entries.empty()) {
    logWarning("only root can connect to " + printable(path_) + " (" + std::strerror(cause) +
               "); put the socket on a file system with ACLs");
  }
}

}  // namespace weft::arbiter
