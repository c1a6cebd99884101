#include "daemon/serve/load_page.h"

#include <unistd.h>

#include "daemon/os/memory_file.h"
#include "support/error.h"

namespace weft::arbiter {
namespace {

using namespace std::chrono_literals;

// docs/protocol.md states these.
constexpr Duration kLongestSilence = 2s;
constexpr double kMostThreads = 1e7;
// A record may have been written since `now` was read.
constexpr Duration kMostAhead = 1s;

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

LoadPage::LoadPage() : file_(createMemoryFile("weft-load", sizeof(LoadRecord))) {
  if (!sealMemoryFile(file_)) support::throwErrno("cannot seal a shared page");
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
