#include "diag/stall_reporter.h"

#include <cstdio>

namespace weft::detail {
namespace {

void printStall(const Stall& stall) {
  std::fprintf(stderr,
               "weft: thread \"%s\" has kept its core for %.0f ms, with %d behind it; make it "
               "yield, or move what blocks into runBlocking()\n",
               stall.thread.c_str(),
               std::chrono::duration<double, std::milli>(stall.duration).count(),
               stall.threadsBehind);
}

}  // namespace

StallReporter::StallReporter(const Config& config)
    : threshold_(config.stallThreshold), report_(config.onStall ? config.onStall : printStall) {}

bool StallReporter::noteLongTurn(Dispatcher& core, std::uint64_t activity, Nanoseconds duration,
                                 int threadsBehind) {
  if (threshold_.count() == 0 || duration < threshold_) return false;
  const Stall stall{describeThread(*core.lastRun()).data(), duration, threadsBehind};
  // If the turn has just ended, the name may be the next thread's.
  if (core.dispatchLock().activity() != activity) return false;
  report_(stall);
  return true;
}

}  // namespace weft::detail
