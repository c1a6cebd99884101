#include "support/file_descriptor.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

namespace weft::support {

void FileDescriptor::reset(int fd) noexcept {
  if (fd_ >= 0) ::close(fd_);
  fd_ = fd;
}

void FileDescriptor::moveOutOfTheWay() noexcept {
  // The kernel's descriptor table grows to the highest number in use, so stay moderate.
  constexpr rlim_t kHighest = 4096;
  constexpr rlim_t kRoom = 16;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur <= kRoom) return;
  const int floor = static_cast<int>(std::min(limit.rlim_cur, kHighest) - kRoom);
  if (fd_ < 0 || fd_ >= floor) return;
  const int moved = ::fcntl(fd_, F_DUPFD_CLOEXEC, floor);
  if (moved >= 0) reset(moved);
}

}  // namespace weft::support
