#include "testbed/cpu_time.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <stdexcept>
#include <string>

#include "testbed/processes.h"
#include "testbed/vocabulary.h"

namespace weft::testbed {
namespace {

// Columns of the first line of /proc/stat, which sums over the CPUs.
enum class StatColumn { kIdle = 4, kIoWait = 5, kSteal = 8 };

Seconds statTick() { return Seconds(1 / static_cast<double>(::sysconf(_SC_CLK_TCK))); }

double cpuCount() { return static_cast<double>(::sysconf(_SC_NPROCESSORS_ONLN)); }

Seconds timeIn(StatColumn wanted) {
  std::ifstream counters("/proc/stat");
  std::string label;
  counters >> label;
  double ticks = 0;
  for (int column = 1; column <= static_cast<int>(wanted); ++column) counters >> ticks;
  return (counters ? ticks : kNoValue) * statTick();
}

}  // namespace

CpuMeter::CpuMeter(pid_t pid) : pid_(pid), usedBefore_(total()) {}

Seconds CpuMeter::total() const {
  clockid_t clock = 0;
  timespec time{};
  if (::clock_getcpuclockid(pid_, &clock) != 0 || ::clock_gettime(clock, &time) != 0) {
    throw std::runtime_error("process " + std::to_string(pid_) + " ended while it was measured");
  }
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::map<pid_t, Seconds> cpuTimeByThread(pid_t pid) {
  std::map<pid_t, Seconds> times;
  for (const pid_t thread : threadsOf(pid)) {
    std::ifstream file("/proc/" + std::to_string(pid) + "/task/" + std::to_string(thread) +
                       "/schedstat");
    if (long long nanoseconds = 0; file >> nanoseconds) {
      times[thread] = std::chrono::nanoseconds(nanoseconds);
    }
  }
  return times;
}

StealMeter::StealMeter() : stolenBefore_(timeIn(StatColumn::kSteal)) {}

Steal StealMeter::read() const {
  return {.stolen = timeIn(StatColumn::kSteal) - stolenBefore_,
          .available = (Clock::now() - start_) * cpuCount(),
          .tick = statTick()};
}

double measureBusyCpus(Clock::duration duration) {
  const auto unused = [] {
    return timeIn(StatColumn::kIdle) + timeIn(StatColumn::kIoWait) + timeIn(StatColumn::kSteal);
  };
  const auto start = Clock::now();
  const Seconds before = unused();
  sleepFor(duration);
  return std::max(0.0, cpuCount() - (unused() - before) / (Clock::now() - start));
}

}  // namespace weft::testbed
