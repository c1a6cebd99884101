#include "host/worker/own_descriptors.h"

#include <sys/syscall.h>

#include <array>
#include <atomic>

#include "support/file_descriptor.h"
#include "support/raw_syscall.h"

namespace weft::host {
namespace {

// A free place holds 0, which is never such a descriptor. There is room for twice as many as Weft
// ever has open.
constinit std::array<std::atomic<int>, 24> descriptors{};
// None has ever been lower, which spares nearly every close() the search.
constinit std::atomic<unsigned> lowest = ~0U;

bool replace(int before, int after) {
  for (auto& place : descriptors) {
    if (int expected = before; place.compare_exchange_strong(expected, after)) return true;
  }
  return false;
}

void note(int fd, bool isOpen) noexcept {
  if (fd <= 0) return;
  replace(fd, 0);
  if (!isOpen) return;
  for (unsigned seen = lowest; seen > static_cast<unsigned>(fd);) {
    if (lowest.compare_exchange_weak(seen, fd)) break;
  }
  replace(0, fd);
}

}  // namespace

void trackOwnDescriptors() { support::FileDescriptor::observe(note); }

int ownDescriptorIn(unsigned first, unsigned last) {
  int found = -1;
  if (last < lowest.load(std::memory_order_relaxed)) [[likely]]
    return found;
  for (const auto& place : descriptors) {
    const auto fd = static_cast<unsigned>(place.load());
    if (fd == 0 || fd < first || fd > last) continue;
    found = static_cast<int>(last = fd);
  }
  return found;
}

void closeOwnDescriptors() {
  for (auto& place : descriptors) {
    if (const int fd = place.exchange(0)) support::rawSyscall(SYS_close, fd, 0, 0);
  }
}

}  // namespace weft::host
