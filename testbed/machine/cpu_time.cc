#include "testbed/cpu_time.h"

#include <unistd.h>

#include <ctime>
#include <fstream>
#include <stdexcept>
#include <string>

#include "testbed/vocabulary.h"

namespace weft::testbed {
namespace {

// Summed over the CPUs.
Seconds stolenTime() {
  constexpr int kStealColumn = 8;
  std::ifstream counters("/proc/stat");
  std::string label;
  counters >> label;
  double ticks = 0;
  for (int column = 1; column <= kStealColumn; ++column) counters >> ticks;
  return Seconds(counters ? ticks / static_cast<double>(::sysconf(_SC_CLK_TCK)) : kNoValue);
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

StealMeter::StealMeter() : stolenBefore_(stolenTime()) {}

double StealMeter::percent() const {
  return 100 * ((stolenTime() - stolenBefore_) / (Clock::now() - start_)) /
         static_cast<double>(::sysconf(_SC_NPROCESSORS_ONLN));
}

}  // namespace weft::testbed
