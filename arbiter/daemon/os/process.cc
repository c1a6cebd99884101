#include "daemon/os/process.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <stdexcept>

#include "support/error.h"
#include "support/files.h"
#include "support/folder.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

std::string procPath(pid_t id) { return "/proc/" + std::to_string(id); }

// The numbers on the line "key:" of a task's status file. A task's name cannot forge a line: the
// kernel escapes line breaks in it.
template <typename Number>
std::vector<Number> statusNumbers(const std::string& task, const std::string& key) {
  const std::string status = support::readFile(task + "/status").value_or("");
  auto start = status.find("\n" + key + ":");
  if (start == std::string::npos) return {};
  start += key.size() + 2;
  std::istringstream line(status.substr(start, status.find('\n', start) - start));
  std::vector<Number> numbers;
  for (Number number{}; line >> number;) numbers.push_back(number);
  return numbers;
}

}  // namespace

std::optional<TaskId> identifyTask(pid_t id) {
  constexpr int kFlagsField = 9;
  constexpr int kStartTimeField = 22;
  constexpr std::uint64_t kKernelThreadFlag = 0x00200000;
  const auto stat = support::readFile(procPath(id) + "/stat");
  if (!stat) return std::nullopt;
  // Field 2, the name, may hold anything, but nothing after it holds a parenthesis.
  std::istringstream fields(stat->substr(stat->rfind(')') + 1));
  std::string text;
  for (int field = 3; fields >> text; ++field) {
    const auto number = support::parseNumber<std::uint64_t>(text).value_or(0);
    if (field == kFlagsField && (number & kKernelThreadFlag) != 0) break;
    if (field == kStartTimeField) return TaskId{id, number};
  }
  return std::nullopt;
}

std::vector<uid_t> userIdsOf(pid_t pid) {
  auto ids = statusNumbers<uid_t>(procPath(pid), "Uid");
  if (ids.size() > 3) ids.resize(3);
  return ids;
}

std::uint64_t countSleeps(const std::string& task) {
  const auto counts = statusNumbers<std::uint64_t>(task, "voluntary_ctxt_switches");
  return counts.empty() ? 0 : counts[0];
}

std::vector<int> numberedEntries(const std::string& directory) {
  std::vector<int> numbers;
  for (const std::string& name : support::listFolder(directory)) {
    if (const auto number = support::parseNumber<int>(name)) numbers.push_back(*number);
  }
  return numbers;
}

Process::Process(pid_t pid, uid_t uid) {
  if (pid <= 0) {
    throw std::runtime_error(
        "the process is outside the arbiter's PID namespace; run the arbiter on the host");
  }
  pidfd_.reset(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  if (!pidfd_) support::throwErrno("cannot watch the process");

  const auto id = identifyTask(pid);
  const auto users = userIdsOf(pid);
  std::string name = support::readFile(procPath(pid) + "/comm").value_or("");
  if (name.ends_with('\n')) name.pop_back();
  name_ = support::printable(name);
  inOtherNamespace_ = statusNumbers<pid_t>(procPath(pid), "NSpid").size() > 1;
  // The sender may have died, and its number gone to another, while its message was queued. The
  // check of the user makes that useless as a way to capture somebody else's process.
  if (!id || !alive() || std::find(users.begin(), users.end(), uid) == users.end()) {
    throw std::runtime_error("the process ended or changed its user while it was registering");
  }
  id_ = *id;
}

bool Process::alive() const {
  pollfd entry{.fd = pidfd_.get(), .events = POLLIN};
  return ::poll(&entry, 1, 0) == 0;
}

bool Process::hasThread(pid_t tid) const {
  const std::string path = procPath(pid()) + "/task/" + std::to_string(tid);
  return ::access(path.c_str(), F_OK) == 0 && alive();
}

std::optional<pid_t> Process::findThread(pid_t ownTid) const {
  if (!inOtherNamespace_) return hasThread(ownTid) ? std::optional(ownTid) : std::nullopt;

  // A thread that registers is most likely new, and the newest are listed last.
  constexpr std::size_t kMostThreadsSearched = 4096;
  const std::string tasks = procPath(pid()) + "/task/";
  auto tids = numberedEntries(tasks);
  std::reverse(tids.begin(), tids.end());
  tids.resize(std::min(tids.size(), kMostThreadsSearched));
  for (const pid_t tid : tids) {
    const auto aliases = statusNumbers<pid_t>(tasks + std::to_string(tid), "NSpid");
    if (!aliases.empty() && aliases.back() == ownTid && alive()) return tid;
  }
  return std::nullopt;
}

}  // namespace weft::arbiter
