#include "testbed/processes.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "support/files.h"
#include "support/text.h"

namespace weft::testbed {
namespace {

std::string folderOf(pid_t pid) { return "/proc/" + std::to_string(pid); }

// The names in `folder` that are numbers. A folder in /proc may vanish at any time.
std::vector<pid_t> idsIn(const std::string& folder) {
  std::vector<pid_t> ids;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const auto id = support::parseNumber<pid_t>(entry->path().filename().string());
    if (id) ids.push_back(*id);
  }
  return ids;
}

// The value on the line "NAME: VALUE" of a file, or the empty string.
std::string fieldOf(const std::string& file, const std::string& name) {
  const auto text = '\n' + support::readFile(file).value_or("");
  const auto line = text.find('\n' + name + ':');
  if (line == std::string::npos) return "";
  const auto start = line + name.size() + 2;
  return std::string(support::trim(text.substr(start, text.find('\n', start) - start)));
}

// A counter of /proc/PID/task/TID/io, for each thread whose name starts with `prefix`.
std::map<pid_t, long> ioCountsOf(pid_t pid, const std::string& prefix, const std::string& counter) {
  std::map<pid_t, long> counts;
  for (const pid_t thread : threadsOf(pid)) {
    const auto folder = folderOf(pid) + "/task/" + std::to_string(thread);
    if (!support::readFile(folder + "/comm").value_or("").starts_with(prefix)) continue;
    counts[thread] = support::parseNumber<long>(fieldOf(folder + "/io", counter)).value_or(0);
  }
  return counts;
}

}  // namespace

bool isRunning(pid_t pid) {
  const auto state = fieldOf(folderOf(pid) + "/status", "State");
  return !state.empty() && !state.starts_with('Z') && !state.starts_with('X');
}

void stopChild(pid_t child) {
  ::kill(child, SIGSTOP);
  siginfo_t state{};
  ::waitid(P_PID, child, &state, WSTOPPED | WEXITED | WNOWAIT);
}

std::vector<pid_t> childrenOf(pid_t parent, const std::string& name) {
  // /proc/PID/task/TID/children would be shorter, but not every kernel has it.
  auto ids = idsIn("/proc");
  std::erase_if(ids, [&](pid_t id) {
    const auto status = folderOf(id) + "/status";
    return fieldOf(status, "PPid") != std::to_string(parent) || !isRunning(id) ||
           (!name.empty() && fieldOf(status, "Name") != name);
  });
  return ids;
}

std::vector<pid_t> threadsOf(pid_t pid) { return idsIn(folderOf(pid) + "/task"); }

long readsBy(pid_t pid, const std::string& prefix) {
  long reads = 0;
  for (const auto& [thread, count] : ioCountsOf(pid, prefix, "syscr")) reads += count;
  return reads;
}

BytesRead bytesReadBy(pid_t pid, const std::string& prefix) {
  return ioCountsOf(pid, prefix, "rchar");
}

double busiestShare(const BytesRead& before, const BytesRead& after, int threads) {
  double most = 0;
  double total = 0;
  for (const auto& [thread, count] : after) {
    const auto bytes =
        static_cast<double>(count - (before.contains(thread) ? before.at(thread) : 0));
    most = std::max(most, bytes);
    total += bytes;
  }
  return most * threads / total;
}

}  // namespace weft::testbed
