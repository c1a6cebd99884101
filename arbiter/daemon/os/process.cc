#include "daemon/os/process.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>

#include "support/error.h"
#include "support/files.h"
#include "support/folder.h"
#include "support/text.h"
#include "support/words.h"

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
  std::vector<Number> numbers;
  for (const std::string& word :
       support::split(status.substr(start, status.find('\n', start) - start))) {
    if (const auto number = support::parseNumber<Number>(word)) numbers.push_back(*number);
  }
  return numbers;
}

// The fields of a task's stat file, each at the index that proc(5) gives it. Those before the third
// are blank, and there are no others if the task is gone.
std::vector<std::string> statFields(const std::string& task) {
  const std::string stat = support::readFile(task + "/stat").value_or("");
  // Field 2, the name, may hold anything, but nothing after it holds a parenthesis.
  auto fields = support::split(std::string_view(stat).substr(stat.rfind(')') + 1));
  fields.insert(fields.begin(), 3, "");
  return fields;
}

}  // namespace

void requireViewOfAllProcesses() {
  if (support::readFile("/proc/1/stat")) return;
  throw std::runtime_error(
      "/proc hides other processes (hidepid); give the arbiter the group that the mount's gid= "
      "names, or CAP_SYS_PTRACE");
}

std::optional<TaskId> identifyTask(pid_t id) {
  constexpr int kFlagsField = 9;
  constexpr int kStartTimeField = 22;
  constexpr std::uint64_t kKernelThreadFlag = 0x00200000;
  const auto fields = statFields(procPath(id));
  const auto number = [&](int field) {
    return support::parseNumber<std::uint64_t>(fields[field]).value_or(0);
  };
  if (fields.size() <= kStartTimeField || (number(kFlagsField) & kKernelThreadFlag) != 0) {
    return std::nullopt;
  }
  return TaskId{id, number(kStartTimeField)};
}

std::vector<uid_t> userIdsOf(pid_t pid) {
  auto ids = statusNumbers<uid_t>(procPath(pid), "Uid");
  if (ids.size() > 3) ids.resize(3);
  return ids;
}

ThreadState readThreadState(const std::string& task) {
  constexpr int kStateField = 3;
  constexpr int kProcessorField = 39;
  const auto fields = statFields(task);
  const auto sleeps = statusNumbers<std::uint64_t>(task, "voluntary_ctxt_switches");
  if (fields.size() <= kProcessorField || sleeps.empty()) return {};
  return {.runnable = fields[kStateField] == "R",
          .cpu = support::parseNumber<int>(fields[kProcessorField]).value_or(-1),
          .sleeps = sleeps[0]};
}

pid_t processOf(pid_t tid) {
  const auto ids = statusNumbers<pid_t>(procPath(tid), "Tgid");
  return ids.empty() ? 0 : ids[0];
}

std::vector<pid_t> threadIdsOf(pid_t pid) { return numberedEntries(procPath(pid) + "/task"); }

pid_t parentProcessOf(pid_t pid) {
  const auto ids = statusNumbers<pid_t>(procPath(pid), "PPid");
  return ids.empty() ? 0 : ids[0];
}

std::optional<std::string> processNameOf(pid_t pid) {
  auto name = support::readFile(procPath(pid) + "/comm");
  if (!name) return std::nullopt;
  if (name->ends_with('\n')) name->pop_back();
  return support::printable(*name);
}

// prlimit() would need CAP_SYS_RESOURCE for another user's process.
bool limitsRealTime(pid_t pid) {
  constexpr std::string_view kLabel = "Max realtime timeout";
  const std::string limits = support::readFile(procPath(pid) + "/limits").value_or("");
  const auto line = limits.find(kLabel);
  // The soft limit comes first, and is never above the hard one.
  return line != std::string::npos &&
         !support::trim(std::string_view(limits).substr(line + kLabel.size()))
              .starts_with("unlimited");
}

std::vector<int> numberedEntries(const std::string& directory) {
  std::vector<int> numbers;
  for (const std::string& name : support::listFolder(directory)) {
    if (const auto number = support::parseNumber<int>(name)) numbers.push_back(*number);
  }
  return numbers;
}

Process::Process(pid_t pid, std::optional<uid_t> uid) {
  if (pid <= 0) {
    throw std::runtime_error(
        "the process is outside the arbiter's PID namespace; run the arbiter on the host");
  }
  pidfd_.reset(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  if (!pidfd_) support::throwErrno("cannot watch the process");

  const auto id = identifyTask(pid);
  const auto users = userIdsOf(pid);
  name_ = processNameOf(pid).value_or("");
  inOtherNamespace_ = statusNumbers<pid_t>(procPath(pid), "NSpid").size() > 1;
  // The sender may have died, and its number gone to another, while its message was queued. The
  // check of the user makes that useless as a way to capture somebody else's process.
  if (!id || !alive() || (uid && std::ranges::count(users, *uid) == 0)) {
    throw std::runtime_error("the process ended or changed its user while it was registering");
  }
  id_ = *id;
}

void Process::refreshName() { name_ = processNameOf(pid()).value_or(name_); }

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
