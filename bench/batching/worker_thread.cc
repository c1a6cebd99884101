#include "batching/worker_thread.h"

#include <algorithm>
#include <stdexcept>

#include "bench/vocabulary.h"
#include "support/text.h"
#include "testbed/cpu_time.h"
#include "testbed/needs.h"

namespace weft::bench::batching {

pid_t findWorkerThread(const Redis& redis) {
  const auto before = cpuTimeByThread(redis.pid());
  // This takes a few milliseconds, far longer than anything that another thread does meanwhile.
  const auto reply = redis.ask("EVAL \"for i = 1, 500000 do end return 1\" 0");
  if (reply != ":1\r\n") {
    throw std::runtime_error("Redis did not run a script: " + support::printable(reply));
  }
  // The kernel adds up a thread's time when the thread goes to sleep.
  sleepFor(std::chrono::milliseconds(1));
  auto grown = cpuTimeByThread(redis.pid());
  if (grown.empty()) {
    throw Unavailable("/proc has no CPU times of threads; use a kernel with CONFIG_SCHED_INFO");
  }
  for (auto& [thread, time] : grown) {
    if (before.contains(thread)) time -= before.at(thread);
  }
  return std::ranges::max_element(grown, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace weft::bench::batching
