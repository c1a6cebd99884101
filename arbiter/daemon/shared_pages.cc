#include "daemon/shared_pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/error.h"

namespace weft::arbiter {
namespace {

using namespace std::chrono_literals;

constexpr int kFixedSize = F_SEAL_SHRINK | F_SEAL_GROW;

// docs/protocol.md states these.
constexpr Duration kLongestSilence = 2s;
constexpr double kMostThreads = 1e7;
// A record may have been written since `now` was read.
constexpr Duration kMostAhead = 1s;

support::FileDescriptor createPage(const char* name, std::size_t bytes) {
  support::FileDescriptor file(::memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ::ftruncate(file.get(), static_cast<off_t>(bytes)) != 0) {
    support::throwErrno("cannot create a shared page");
  }
  return file;
}

bool seal(const support::FileDescriptor& file, int seals) {
  return ::fcntl(file.get(), F_ADD_SEALS, seals | F_SEAL_SEAL) == 0;
}

double unscaled(std::uint64_t average) { return static_cast<double>(average) / LoadRecord::kScale; }

bool isPossible(const LoadRecord& record, TimePoint now) {
  const std::uint64_t latest =
      std::chrono::nanoseconds(now.time_since_epoch() + kMostAhead).count();
  return record.writtenAt <= latest && unscaled(record.cores) >= 1 &&
         unscaled(record.cores) <= support::kCpuNumberLimit &&
         unscaled(record.busy) <= support::kCpuNumberLimit &&
         unscaled(record.runnable) <= kMostThreads;
}

}  // namespace

GrantPage::GrantPage(std::uint32_t slots)
    : file_(createPage("weft-arbiter", slots * sizeof(Slot))) {
  void* page = ::mmap(nullptr, slots * sizeof(Slot), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_POPULATE, file_.get(), 0);
  if (page == MAP_FAILED) support::throwErrno("cannot map a shared page");
  slots_ = {static_cast<Slot*>(page), slots};
  // From here on, our mapping is the only way to write the page.
  if (!seal(file_, kFixedSize | F_SEAL_FUTURE_WRITE)) {
    ::munmap(page, slots_.size_bytes());
    support::throwErrno("cannot seal a shared page");
  }
}

GrantPage::~GrantPage() { ::munmap(slots_.data(), slots_.size_bytes()); }

LoadPage::LoadPage() : file_(createPage("weft-load", sizeof(LoadRecord))) {
  if (!seal(file_, kFixedSize)) support::throwErrno("cannot seal a shared page");
}

std::optional<AppLoad> LoadPage::read(bool holdsCores, TimePoint now) {
  LoadRecord copy;
  if (::pread(file(), &copy, sizeof copy, 0) == sizeof copy && copy.sum == copy.expectedSum()) {
    lastWhole_ = copy;
  }
  if (!lastWhole_ || !isPossible(*lastWhole_, now)) return std::nullopt;
  const LoadRecord& record = *lastWhole_;
  const Duration age =
      std::max(now.time_since_epoch() -
                   std::chrono::nanoseconds(static_cast<std::int64_t>(record.writtenAt)),
               Duration{});
  if (holdsCores && age > kLongestSilence) return std::nullopt;

  // An application at rest does not wake to say so, so its averages are carried on here.
  const double kept = holdsCores ? 1 : LoadRecord::weightAfter(age);
  const double cores = 1 + kept * (unscaled(record.cores) - 1);
  const auto perCore = [&](std::uint64_t average) {
    constexpr double kSteps = 1000;
    return std::round(kSteps * kept * unscaled(average) / cores) / kSteps;
  };
  return AppLoad{.utilization = std::min(perCore(record.busy), 1.0),
                 .loadFactor = perCore(record.runnable),
                 .busyNanoseconds = record.busyTime,
                 .coresBeyondRequest = static_cast<int>(
                     std::min<std::uint64_t>(record.coresBeyondRequest, support::kCpuNumberLimit))};
}

}  // namespace weft::arbiter
