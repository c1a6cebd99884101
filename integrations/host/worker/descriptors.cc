#include "host/worker/descriptors.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>

#include "host/profiles/server_profile.h"
#include "host/worker/workers.h"
#include "support/file_descriptor.h"
#include "support/futex.h"

namespace weft::host {
namespace {

constexpr rlim_t kRoom = 1024;
// Tables that are indexed by descriptor, the kernel's and libevent's, would grow too large.
constexpr rlim_t kHighestLimit = 4096;

// Guards the number of RaisedLimit objects that are in effect, and the limit from before the first.
support::KernelMutex limitMutex;
int raisers = 0;
rlimit usualLimit{};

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
  if (fd < 0) return fd;
  const RaisedLimit raised;
  if (!raised.usual() || fd >= *raised.usual()) return fd;
  const int error = errno;
  const int command = (::fcntl(fd, F_GETFD) & FD_CLOEXEC) != 0 ? F_DUPFD_CLOEXEC : F_DUPFD;
  const int moved = ::fcntl(fd, command, *raised.usual());
  if (moved >= 0) support::FileDescriptor(fd).reset();
  errno = error;
  return moved >= 0 ? moved : fd;
}

RaisedLimit::RaisedLimit() {
  if (!profile().renumbersDescriptors || !Workers::all().isOwnProcess()) return;
  const int error = errno;
  const std::lock_guard lock(limitMutex);
  if (raisers > 0 ||
      (::getrlimit(RLIMIT_NOFILE, &usualLimit) == 0 && usualLimit.rlim_cur <= kHighestLimit &&
       setLimit({usualLimit.rlim_max, usualLimit.rlim_max}))) {
    ++raisers;
    usual_ = static_cast<int>(usualLimit.rlim_cur);
  }
  errno = error;
}

RaisedLimit::~RaisedLimit() {
  if (!usual_) return;
  const int error = errno;
  const std::lock_guard lock(limitMutex);
  // A limit that somebody else has set meanwhile stays.
  if (rlimit now{}; --raisers == 0 && ::getrlimit(RLIMIT_NOFILE, &now) == 0 &&
                    now.rlim_cur == usualLimit.rlim_max && now.rlim_max == usualLimit.rlim_max) {
    setLimit(usualLimit);
  }
  errno = error;
}

}  // namespace weft::host
