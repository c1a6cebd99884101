#include "service/syscall_filter.h"

#include <algorithm>
#include <optional>

#include "service/words.h"
#include "support/text.h"
#include "support/words.h"

namespace weft::cli {
namespace {

// The calls that `weft run`, its keeper and the host library make in a process that has a filter.
// The guest test runs a server whose filter allows only its own calls and these. systemd ignores
// the names that an architecture lacks.
constexpr std::string_view kCallsOfWeft =
    "access chdir clone clone3 close close_range connect dup2 dup3 epoll_create1 epoll_ctl "
    "epoll_pwait epoll_wait eventfd2 faccessat fcntl fstat ftruncate futex getcpu getdents64 "
    "getrusage getsockopt getxattr ioctl kill lseek madvise membarrier mremap newfstatat openat "
    "poll ppoll prctl pread64 pwrite64 read readlink readlinkat recvfrom recvmsg rt_sigaction "
    "rt_sigpending rt_sigprocmask rt_sigtimedwait rt_tgsigqueueinfo sched_getscheduler sendmsg "
    "sendto setsid setsockopt shutdown sigaltstack socket socketpair statfs tgkill timerfd_create "
    "timerfd_settime wait4 waitid write";

// `call`, and every set that contains it directly or through another.
std::vector<std::string> namesFor(std::string_view call, const SyscallSets& sets) {
  std::vector<std::string> names{std::string(call)};
  for (std::size_t next = 0; next < names.size(); ++next) {
    for (const auto& [set, members] : sets) {
      if (std::ranges::count(members, names[next]) > 0 && std::ranges::count(names, set) == 0) {
        names.push_back(set);
      }
    }
  }
  return names;
}

}  // namespace

SyscallSets parseSyscallSets(const std::string& listing) {
  SyscallSets sets;
  std::string set;
  for (const std::string& line : support::split(listing, "\n")) {
    const std::string name(support::trim(line));
    if (name.empty() || name.starts_with('#')) continue;
    if (line.starts_with('@')) {
      set = name;
    } else {
      sets[set].push_back(name);
    }
  }
  return sets;
}

std::vector<std::string> forbiddenCalls(const UnitSettings& settings, const SyscallSets& sets) {
  std::vector<std::string> calls;
  for (const std::string& call : support::split(kCallsOfWeft)) {
    if (!listsAllow(settings, "SystemCallFilter", namesFor(call, sets))) calls.push_back(call);
  }
  return calls;
}

bool listsAllow(const UnitSettings& settings, std::string_view key,
                const std::vector<std::string>& names) {
  std::optional<bool> allowed;
  for (const Assignment& list : settings.inForce(key)) {
    const bool forbids = list.value.starts_with('~');
    // A list of allowed system calls always includes the set @default.
    if (!allowed) allowed = forbids || std::ranges::count(names, "@default") > 0;
    for (const std::string& word : unquoteAll(list.value.substr(forbids ? 1 : 0))) {
      // A colon and an error number may follow the name.
      if (std::ranges::count(names, word.substr(0, word.find(':'))) > 0) allowed = !forbids;
    }
  }
  return allowed.value_or(true);
}

}  // namespace weft::cli
