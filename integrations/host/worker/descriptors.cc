#include "host/worker/descriptors.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>

#include "host/profiles/server_profile.h"
#include "host/worker/hosted_runtime.h"
#include "support/futex.h"

namespace weft::host {
namespace {

constexpr rlim_t kRoom = 1024;
// Tables that are indexed by descriptor, the kernel's and libevent's, would grow too large.
constexpr rlim_t kHighestLimit = 4096;

support::KernelMutex limitMutex;

// Not setrlimit(), which this library wraps.
bool setLimit(const rlimit& limit) { return ::prlimit(0, RLIMIT_NOFILE, &limit, nullptr) == 0; }

}  // namespace

rlimit withRoomToRenumber(rlimit wanted) {
  rlimit now{};
  if (profile().renumbersDescriptors && wanted.rlim_max <= kHighestLimit &&
      ::getrlimit(RLIMIT_NOFILE, &now) == 0) {
    wanted.rlim_max = std::clamp(now.rlim_max, wanted.rlim_max, wanted.rlim_max + kRoom);
  }
  return wanted;
}

int renumber(int fd) {
  if (!profile().renumbersDescriptors || fd < 0 || !isOwnProcess()) return fd;
  const int error = errno;
  const std::lock_guard lock(limitMutex);
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur <= kHighestLimit &&
      setLimit({limit.rlim_max, limit.rlim_max})) {
    const int command = (::fcntl(fd, F_GETFD) & FD_CLOEXEC) != 0 ? F_DUPFD_CLOEXEC : F_DUPFD;
    const int moved = ::fcntl(fd, command, static_cast<int>(limit.rlim_cur));
    setLimit(limit);
    if (moved >= 0) {
      ::close(fd);
      fd = moved;
    }
  }
  errno = error;
  return fd;
}

}  // namespace weft::host
