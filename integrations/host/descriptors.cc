#include "descriptors.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>

#include "hosted_runtime.h"
#include "os/kernel_wait.h"

namespace weft::host {
namespace {

constexpr rlim_t kRoom = 1024;
// Tables that are indexed by descriptor, the kernel's and libevent's, would grow too large.
constexpr rlim_t kHighestLimit = 4096;

bool lifting = false;
detail::KernelMutex limitMutex;

// Not setrlimit(), which this library wraps.
bool setLimit(const rlimit& limit) { return ::prlimit(0, RLIMIT_NOFILE, &limit, nullptr) == 0; }

}  // namespace

void startLiftingDescriptors() { lifting = true; }

rlimit withRoomToLift(rlimit wanted) {
  rlimit now{};
  if (lifting && wanted.rlim_max <= kHighestLimit && ::getrlimit(RLIMIT_NOFILE, &now) == 0) {
    wanted.rlim_max = std::clamp(now.rlim_max, wanted.rlim_max, wanted.rlim_max + kRoom);
  }
  return wanted;
}

int lift(int fd) {
  if (!lifting || fd < 0 || !isOwnProcess()) return fd;
  const int error = errno;
  const std::lock_guard lock(limitMutex);
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur <= kHighestLimit &&
      setLimit({limit.rlim_max, limit.rlim_max})) {
    const int command = (::fcntl(fd, F_GETFD) & FD_CLOEXEC) != 0 ? F_DUPFD_CLOEXEC : F_DUPFD;
    const int lifted = ::fcntl(fd, command, static_cast<int>(limit.rlim_cur));
    setLimit(limit);
    if (lifted >= 0) {
      ::close(fd);
      fd = lifted;
    }
  }
  errno = error;
  return fd;
}

}  // namespace weft::host
