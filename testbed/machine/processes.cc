#include "testbed/processes.h"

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

}  // namespace

bool isRunning(pid_t pid) {
  const auto state = fieldOf(folderOf(pid) + "/status", "State");
  return !state.empty() && !state.starts_with('Z') && !state.starts_with('X');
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
  for (const pid_t thread : threadsOf(pid)) {
    const auto folder = folderOf(pid) + "/task/" + std::to_string(thread);
    if (!support::readFile(folder + "/comm").value_or("").starts_with(prefix)) continue;
    reads += support::parseNumber<long>(fieldOf(folder + "/io", "syscr")).value_or(0);
  }
  return reads;
}

}  // namespace weft::testbed
