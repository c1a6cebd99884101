#include "machine.h"

#include <filesystem>
#include <iterator>
#include <sstream>

#include "support/files.h"
#include "support/text.h"

namespace weft::arbiter {

Outcome attempt(const std::string& script) {
  ChildProcess process({"sh", "-ec", "exec 2>&1\n" + script});
  const int status = process.wait(120s).value_or(-1);
  return {status, std::string(support::trim(process.output()))};
}

std::string shell(const std::string& script) {
  const Outcome outcome = attempt(script);
  EXPECT_EQ(outcome.status, 0) << script << "\n" << outcome.text;
  return outcome.text;
}

bool onCgroupV2() { return std::filesystem::exists("/sys/fs/cgroup/cgroup.controllers"); }

pid_t mainPidOf(const std::string& unit) {
  return std::stoi(shell("systemctl show --value -p MainPID " + unit));
}

std::map<pid_t, Task> sampleTasks() {
  // Fields of /proc/PID/stat, counted from the one after the name.
  constexpr int kState = 0;
  constexpr int kVirtualSize = 20;
  constexpr int kProcessor = 36;
  std::map<pid_t, Task> tasks;
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    const auto pid = support::parseNumber<pid_t>(process.path().filename().string());
    if (!pid) continue;
    std::error_code gone;
    for (std::filesystem::directory_iterator thread(process.path() / "task", gone), end;
         thread != end; thread.increment(gone)) {
      const pid_t tid = std::stoi(thread->path().filename());
      const auto stat = support::readFile(thread->path() / "stat");
      const CpuList allowed = getAffinity(tid);
      if (!stat || allowed.empty()) continue;
      const auto nameEnd = stat->rfind(')') + 1;
      std::istringstream rest(stat->substr(nameEnd));
      const std::vector<std::string> fields{std::istream_iterator<std::string>(rest), {}};
      if (fields.at(kVirtualSize) == "0") continue;
      tasks[tid] = {*pid, stat->substr(0, nameEnd), fields[kState] == "R",
                    std::stoi(fields.at(kProcessor)), allowed};
    }
  }
  return tasks;
}

Unit::Unit(const std::string& name, const Board::Setup& setup, const std::string& options,
           bool throughShell)
    : Probe(setup) {
  const std::string probe = command()[0] + " " + command()[1];
  shell("systemd-run --quiet --no-block --unit=" + name + " " + options + " " +
        (throughShell ? "bash -lc '" + probe + " || exit'" : probe));
}

bool Unit::starts() const {
  return eventually([&] { return (*this)->pid != 0; }, 60s);
}

}  // namespace weft::arbiter
