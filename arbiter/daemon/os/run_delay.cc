#include "daemon/os/run_delay.h"

#include <algorithm>

#include "daemon/os/process.h"
#include "support/files.h"
#include "support/text.h"
#include "support/words.h"

namespace weft::arbiter {

std::optional<ThreadTimes> readThreadTimes(pid_t pid, pid_t tid) {
  const auto text = support::readFile("/proc/" + std::to_string(pid) + "/task/" +
                                      std::to_string(tid) + "/schedstat");
  const auto words = support::split(text.value_or(""));
  if (words.size() < 2) return std::nullopt;
  const auto timeAt = [&](int index) {
    return std::chrono::nanoseconds(support::parseNumber<std::int64_t>(words[index]).value_or(0));
  };
  return ThreadTimes{timeAt(0), timeAt(1)};
}

void RunDelay::update(pid_t pid) {
  // The oldest are listed first. The limit keeps one process from holding up the daemon.
  constexpr std::size_t kMostThreads = 1024;
  auto tids = numberedEntries("/proc/" + std::to_string(pid) + "/task");
  tids.resize(std::min(tids.size(), kMostThreads));
  std::map<pid_t, Duration> readings;
  for (const pid_t tid : tids) {
    const auto times = readThreadTimes(pid, tid);
    if (!times) continue;
    // A lower reading is that of a new thread with the same number.
    const Duration last = lastReadings_[tid];
    total_ += times->waiting >= last ? times->waiting - last : times->waiting;
    readings[tid] = times->waiting;
  }
  lastReadings_ = std::move(readings);
}

}  // namespace weft::arbiter
