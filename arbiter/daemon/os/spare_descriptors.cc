#include "daemon/os/spare_descriptors.h"

#include <sys/eventfd.h>

#include <stdexcept>

namespace weft::arbiter {
namespace {

constexpr int kFew = 4;
constexpr int kReserve = 8;
// Beside the reserve, this leaves enough for an application and a few fences.
constexpr int kMany = 24;

[[noreturn]] void refuse() {
  throw std::runtime_error(
      "the arbiter has run out of open files; raise its LimitNOFILE= (ulimit -n) or the sysctl "
      "fs.file-max, or stop an application");
}

}  // namespace

// These are new files and not copies, so that the machine's limit counts as well as the daemon's.
int SpareDescriptors::review() {
  while (reserve_.size() < kMany) {
    support::FileDescriptor file(::eventfd(0, EFD_CLOEXEC));
    if (!file) break;
    reserve_.push_back(std::move(file));
  }
  const auto count = static_cast<int>(reserve_.size());
  reserve_.resize(count == kMany ? kReserve : 0);
  return count;
}

void SpareDescriptors::requireFew() {
  if (review() < kFew) refuse();
}

void SpareDescriptors::requireMany() {
  if (review() < kMany) refuse();
}

}  // namespace weft::arbiter
