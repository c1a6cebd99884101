#include <sys/utsname.h>
#include <unistd.h>

#include <ctime>
#include <set>

#include "output/results.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/text.h"
#include "testbed/cpu_split.h"
#include "testbed/needs.h"

namespace weft::bench {
namespace {

std::string contentsOf(const std::string& path) { return support::readFile(path).value_or(""); }

std::string firstLine(std::string_view text) {
  return support::printable(support::trim(text.substr(0, text.find('\n'))));
}

// What follows `separator` on the first line of `text` that has `name`.
std::string field(const std::string& text, const std::string& name, char separator) {
  const auto found = text.find(separator, text.find(name));
  auto value = found == std::string::npos ? "" : firstLine(text.substr(found + 1));
  std::erase(value, '"');
  return value;
}

std::string versionOf(const std::string& program, const std::string& flag = "--version") {
  if (!isInstalled(program)) return "";
  support::ChildProcess process({program, flag});
  process.wait(std::chrono::seconds(10));
  const auto line = firstLine(process.output() + process.errors());
  const auto start = line.find_first_of("0123456789", line.find(' '));
  return start == std::string::npos ? "" : line.substr(start, line.find(' ', start) - start);
}

double countSockets() {
  std::set<std::string> sockets;
  for (const int cpu : support::getAffinity()) {
    sockets.insert(contentsOf("/sys/devices/system/cpu/cpu" + std::to_string(cpu) +
                              "/topology/physical_package_id"));
  }
  return static_cast<double>(sockets.size());
}

std::string now() {
  const std::time_t time = std::time(nullptr);
  std::tm parts{};
  char text[32];
  return {text, std::strftime(text, sizeof text, "%FT%TZ", ::gmtime_r(&time, &parts))};
}

}  // namespace

std::vector<Fact> describeMachine() {
  utsname system{};
  ::uname(&system);
  const auto info = contentsOf("/proc/cpuinfo");
  const auto model = field(info, "model name", ':');
  const double bytes =
      static_cast<double>(::sysconf(_SC_PHYS_PAGES)) * static_cast<double>(::getpagesize());
  const bool unified = ::access("/sys/fs/cgroup/cgroup.controllers", F_OK) == 0;
  return {
      {"processor", "Processor", model.empty() ? system.machine : model},
      {"sockets", "Sockets", countSockets()},
      {"cores", "Cores", static_cast<double>(availableCores().size())},
      {"cpus", "CPUs", static_cast<double>(support::getAffinity().size())},
      {"cpus_online", "CPUs online", static_cast<double>(::sysconf(_SC_NPROCESSORS_ONLN))},
      {"memory_gib", "Memory, GiB", bytes / (1 << 30)},
      {"virtual", "Virtual", info.find(" hypervisor") != std::string::npos ? "yes" : ""},
      {"governor", "Frequency governor",
       firstLine(contentsOf("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"))},
      {"clock_source", "Clock source",
       firstLine(contentsOf("/sys/devices/system/clocksource/clocksource0/current_clocksource"))},
      {"kernel", "Linux", system.release},
      {"cgroup", "cgroup", unified ? "v2" : "v1"},
      {"system", "System", field(contentsOf("/etc/os-release"), "PRETTY_NAME", '=')},
      {"weft", "Weft", WEFT_VERSION},
      {"compiler", "Compiler", WEFT_COMPILER},
      {"memcached", "memcached", versionOf("memcached")},
      {"redis", "Redis", versionOf("redis-server")},
      {"nginx", "nginx", versionOf("nginx", "-v")},
      {"haproxy", "HAProxy", versionOf("haproxy", "-v")},
      {"x264", "x264", versionOf("x264")},
      {"started", "Started", now()},
  };
}

}  // namespace weft::bench
