#include "support/file_descriptor.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

namespace weft::support {
namespace {

std::atomic<void (*)(int, bool) noexcept> currentObserver = nullptr;

void tell(int fd, bool isOpen) noexcept {
  if (const auto observer = currentObserver.load(std::memory_order_relaxed)) observer(fd, isOpen);
}

}  // namespace

void FileDescriptor::observe(void (*observer)(int, bool) noexcept) { currentObserver = observer; }

void FileDescriptor::reset(int fd) noexcept {
  if (fd_ >= 0) {
    tell(fd_, false);
    ::close(fd_);
  }
  fd_ = fd;
}

void FileDescriptor::moveOutOfTheWay() noexcept {
  // The kernel's descriptor table grows to the highest number in use, so stay moderate.
  constexpr rlim_t kHighest = 4096;
  constexpr rlim_t kRoom = 16;
  rlimit limit{};
  if (fd_ < 0) return;
  if (::getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur > kRoom) {
    const int floor = static_cast<int>(std::min(limit.rlim_cur, kHighest) - kRoom);
    const int moved = fd_ < floor ? ::fcntl(fd_, F_DUPFD_CLOEXEC, floor) : -1;
    if (moved >= 0) reset(moved);
  }
  tell(fd_, true);
}

}  // namespace weft::support
