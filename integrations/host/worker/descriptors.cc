#include "host/worker/descriptors.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>

#include "host/profiles/server_profile.h"
#include "host/worker/workers.h"
#include "support/futex.h"

namespace weft::host {
namespace {

constexpr rlim_t kRoom = 1024;
// Tables that are indexed by descriptor, the kernel's and libevent's, would grow too large.
constexpr rlim_t kHighestLimit = 4096;

support::KernelMutex limitMutex;

// Not setrlimit(), which this library wraps.
bool setLimit(const rlimit& limit) { return ::prlimit(0, RLIMIT_NOFILE, &limit, nullptr) == 0; }

// Calls `action` with the usual soft limit while that limit is raised, if it can be. Keeps errno.
template <typename Action>
void withLimitRaised(const Action& action) {
  if (!profile().renumbersDescriptors || !Workers::all().isOwnProcess()) return;
  const int error = errno;
  const std::lock_guard lock(limitMutex);
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur <= kHighestLimit &&
      setLimit({limit.rlim_max, limit.rlim_max})) {
    action(static_cast<int>(limit.rlim_cur));
    setLimit(limit);
  }
  errno = error;
}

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
  if (fd < 0) return fd;
  withLimitRaised([&](int limit) {
    if (fd >= limit) return;
    const int command = (::fcntl(fd, F_GETFD) & FD_CLOEXEC) != 0 ? F_DUPFD_CLOEXEC : F_DUPFD;
    if (const int moved = ::fcntl(fd, command, limit); moved >= 0) {
      ::close(fd);
      fd = moved;
    }
  });
  return fd;
}

int makeAboveLimit(const std::function<int()>& make) {
  int result = -1;
  int error = EMFILE;
  withLimitRaised([&](int /*limit*/) {
    result = make();
    error = errno;
  });
  errno = error;
  return result;
}

}  // namespace weft::host
