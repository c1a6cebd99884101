// The calls that close or replace descriptors. A child of vfork() makes them too.
//
// A daemon may close every descriptor that it does not know. Weft's own stay open then, and seem to
// the server not to exist. So does the keeper's, because the daemon may drop its privileges next
// and would have no way left to the arbiter. That one is made close-on-exec instead.

#include "host/interpose/closing.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "host/interpose/wrapping.h"
#include "host/launch/settings.h"
#include "host/supervise/hosting_state.h"
#include "host/worker/own_descriptors.h"
#include "host/worker/workers.h"

namespace weft::host {
namespace {

// -1 before main(), and if there is no keeper.
int keepersFd = -1;

// The lowest descriptor from `first` to `last` that is to stay open, or -1.
int sparedIn(unsigned first, unsigned last) {
  int own = ownDescriptorIn(first, last);
  if (own >= 0 && !Workers::all().isOwnProcess()) own = -1;
  const auto keepers = static_cast<unsigned>(keepersFd);
  if (keepersFd < 0 || keepers < first || keepers > (own >= 0 ? own : last) || hasHostingEnded() ||
      !settings().keeper.setInheritable(false)) {
    return own;
  }
  return keepersFd;
}

// Returns the number that has become a copy, or -1.
int noteCopy(int fd) {
  if (fd >= 0) Worker::forgetDescriptor(fd);
  return fd;
}

void beforeCopying(int fd, int copy) {
  retireSocket(fd);
  beforeClosing(copy, copy);
  if (copy < 0 || ownDescriptorIn(copy, copy) < 0 || !Workers::all().isOwnProcess()) return;
  returnToKernelThread(Departure::kThread);
  endHostingAndWait("it needs the number of a descriptor that Weft had open; raise ulimit -n");
}

}  // namespace

void prepareForClosing() {
  keepersFd = settings().keeper.fd();
  trackOwnDescriptors();
}

}  // namespace weft::host

using weft::host::beforeCopying;
using weft::host::noteCopy;
using weft::host::sparedIn;

#pragma GCC visibility push(default)
extern "C" {

int close(int fd) {
  weft::host::beforeClosing(fd, fd);
  if (sparedIn(fd, fd) < 0) return WEFT_NEXT(close)(fd);
  errno = EBADF;
  return -1;
}

#if __GLIBC_PREREQ(2, 34)
int close_range(unsigned first, unsigned last, int flags) noexcept {
  const auto next = WEFT_NEXT(close_range);
  if ((flags & CLOSE_RANGE_CLOEXEC) == 0) weft::host::beforeClosing(first, last);
  if (flags != 0 || first > last) return next(first, last, flags);
  for (int spared = sparedIn(first, last); spared >= 0; spared = sparedIn(first, last)) {
    const auto kept = static_cast<unsigned>(spared);
    if (first < kept && next(first, kept - 1, 0) != 0) return -1;
    if (kept == last) return 0;
    first = kept + 1;
  }
  return next(first, last, 0);
}

void closefrom(int first) noexcept {
  first = std::max(first, 0);
  weft::host::beforeClosing(first, UINT_MAX);
  for (int spared = sparedIn(first, UINT_MAX); spared >= 0; spared = sparedIn(first, UINT_MAX)) {
    // An older kernel lacks close_range().
    if (close_range(first, spared, 0) != 0) {
      for (int fd = first; fd < spared; ++fd) close(fd);
    }
    first = spared + 1;
  }
  WEFT_NEXT(closefrom)(first);
}
#endif

int dup(int fd) noexcept {
  weft::host::retireSocket(fd);
  return noteCopy(WEFT_NEXT(dup)(fd));
}

int dup2(int fd, int copy) noexcept {
  if (fd == copy) return WEFT_NEXT(dup2)(fd, copy);
  beforeCopying(fd, copy);
  return noteCopy(WEFT_NEXT(dup2)(fd, copy));
}

int dup3(int fd, int copy, int flags) noexcept {
  beforeCopying(fd, copy);
  return noteCopy(WEFT_NEXT(dup3)(fd, copy, flags));
}

}  // extern "C"
#pragma GCC visibility pop
