// The calls that close descriptors.
//
// A daemon may close every descriptor that it has inherited, and drop its privileges afterwards. It
// would then have no way left to the arbiter. So the keeper's descriptor is only made
// close-on-exec. A child of vfork() calls these too.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "host/interpose/closing.h"
#include "host/interpose/wrapping.h"
#include "host/launch/settings.h"
#include "host/supervise/hosting_state.h"

namespace weft::host {
namespace {

// -1 before main(), and if there is no keeper.
int keepersFd = -1;

// Returns whether the keeper's descriptor is among these and is to stay open.
bool spares(unsigned first, unsigned last) {
  const auto fd = static_cast<unsigned>(keepersFd);
  if (keepersFd < 0 || fd < first || fd > last) [[likely]]
    return false;
  return !hasHostingEnded() && settings().keeper.fd() == keepersFd &&
         ::fcntl(keepersFd, F_SETFD, FD_CLOEXEC) == 0;
}

}  // namespace

void prepareForClosing() { keepersFd = settings().keeper.fd(); }

}  // namespace weft::host

using weft::host::keepersFd;
using weft::host::spares;

#pragma GCC visibility push(default)
extern "C" {

int close(int fd) { return spares(fd, fd) ? 0 : WEFT_NEXT(close)(fd); }

#if __GLIBC_PREREQ(2, 34)
int close_range(unsigned first, unsigned last, int flags) noexcept {
  const auto next = WEFT_NEXT(close_range);
  if (flags != 0 || !spares(first, last)) return next(first, last, flags);
  const auto kept = static_cast<unsigned>(keepersFd);
  if (first < kept && next(first, kept - 1, 0) != 0) return -1;
  return kept < last ? next(kept + 1, last, 0) : 0;
}

void closefrom(int first) noexcept {
  first = std::max(first, 0);
  if (spares(first, UINT_MAX) && close_range(first, keepersFd, 0) == 0) first = keepersFd + 1;
  WEFT_NEXT(closefrom)(first);
}
#endif

}  // extern "C"
#pragma GCC visibility pop
