#include "daemon/os/hierarchy.h"

#include <libcgroup.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "daemon/os/process.h"
#include "support/error.h"
#include "support/files.h"
#include "support/folder.h"
#include "support/text.h"
#include "support/words.h"

namespace weft::arbiter {
namespace {

using support::hasWord;
using support::printable;
using support::readFile;

CpuList readCpus(const std::string& path) {
  return support::parseCpuList(readFile(path).value_or("")).value_or(CpuList{});
}

// libcgroup's description of one cpuset. It serves v1 only: on v2 libcgroup enables controllers in
// the parents as it goes, which the kernel refuses until those have been emptied.
struct Description {
  explicit Description(const std::string& name)
      : group(cgroup_new_cgroup(name.c_str())),
        cpuset(group != nullptr ? cgroup_add_controller(group, "cpuset") : nullptr) {
    WEFT_CHECK(cpuset != nullptr, "libcgroup is out of memory");
  }
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;
  ~Description() { cgroup_free(&group); }

  cgroup* group;
  cgroup_controller* cpuset;
};

}  // namespace

std::string parentOf(const std::string& group) { return group.substr(0, group.rfind('/')); }

bool isWithin(const std::string& group, const std::string& ancestor) {
  return (group + '/').starts_with(ancestor + '/');
}

Hierarchy::Hierarchy() {
  char* mount = nullptr;
  if (cgroup_init() != 0 || cgroup_get_subsys_mount_point("cpuset", &mount) != 0) {
    throw std::runtime_error(
        "no cgroup hierarchy has the cpuset controller; mount one, or delegate it to this "
        "container");
  }
  mount_ = mount;
  std::free(mount);
  struct statfs fileSystem {};
  if (::statfs(mount_.c_str(), &fileSystem) != 0 || ::access(mount_.c_str(), W_OK) != 0) {
    throw std::runtime_error("cannot write to " + printable(mount_) +
                             "; run as root, with cgroups mounted read-write");
  }
  version_ = fileSystem.f_type == CGROUP2_SUPER_MAGIC ? 2 : 1;
  const std::string own = readFile("/proc/self/cgroup").value_or("");
  isMountedWithOthers_ = version_ == 1 && own.find(":cpuset:") == std::string::npos;
  if (version_ == 2) requireOwnNamespace();
}

// /proc names cgroups from the root of the reader's cgroup namespace. If the mount has another
// root, as the host's has in a container, each of those names would mean the wrong group.
void Hierarchy::requireOwnNamespace() const {
  const pid_t self = ::getpid();
  // Another arbiter may move this process between the two readings.
  for (int attempt = 0; attempt < 3; ++attempt) {
    const auto own = Hierarchy::groupOf(self);
    if (own && std::ranges::count(threads(*own), self) > 0) return;
  }
  throw std::runtime_error(
      printable(mount_) +
      " belongs to another cgroup namespace; start the arbiter in that one, as "
      "with nsenter --target=1 --cgroup");
}

std::string Hierarchy::path(const std::string& group, const std::string& file) const {
  return mount_ + group + (file.empty() ? "" : "/") + file;
}

std::uint64_t Hierarchy::inode(const std::string& group) const {
  struct stat directory {};
  return ::stat(path(group).c_str(), &directory) == 0 ? directory.st_ino : 0;
}

std::vector<std::string> Hierarchy::children(const std::string& group) const {
  auto groups = support::listFolder(path(group), support::Entries::kFolders);
  for (std::string& child : groups) child.insert(0, group + '/');
  return groups;
}

std::vector<std::string> Hierarchy::subtree(const std::string& group) const {
  std::vector<std::string> groups{group};
  for (std::size_t next = 0; next < groups.size(); ++next) {
    for (auto& child : children(groups[next])) groups.push_back(std::move(child));
  }
  return groups;
}

std::optional<std::string> Hierarchy::groupOf(pid_t pid) const {
  std::istringstream lines(readFile("/proc/" + std::to_string(pid) + "/cgroup").value_or(""));
  for (std::string number, controllers, group; std::getline(lines, number, ':') &&
                                               std::getline(lines, controllers, ':') &&
                                               std::getline(lines, group);) {
    if (version_ == 2 ? number != "0" : !hasWord(controllers, "cpuset", ",")) continue;
    if (group == "/") return "";
    if (!isWithin(group, "/..") && inode(group) != 0) return group;
    // A group outside our cgroup namespace or mount cannot be reached. On v1 the root stands for
    // it. On v2, a process that was moved from there would lose its limits.
    return version_ == 1 ? std::optional<std::string>("") : std::nullopt;
  }
  return std::nullopt;
}

bool Hierarchy::isDelegated(const std::string& group) const {
  return ::getxattr(path(group).c_str(), "user.delegate", nullptr, 0) > 0;
}

bool Hierarchy::isEmpty(const std::string& group) const {
  return readFile(path(group, "cgroup.events")).value_or("").starts_with("populated 0");
}

bool Hierarchy::isThreaded(const std::string& group) const {
  return readFile(path(group, "cgroup.type")).value_or("").starts_with("threaded");
}

CpuList Hierarchy::effectiveCpus(const std::string& group) const {
  const auto text =
      readFile(path(group, version_ == 1 ? "cpuset.effective_cpus" : "cpuset.cpus.effective"));
  // On v2, a group has no such file unless its parent has enabled the controller.
  if (!text && errno == ENOENT && !group.empty() && inode(group) != 0) {
    return effectiveCpus(parentOf(group));
  }
  return support::parseCpuList(text.value_or("")).value_or(CpuList{});
}

bool Hierarchy::bindsMemory(const std::string& group) const {
  return readFile(path(group, "cpuset.effective_mems")) !=
         readFile(path("", "cpuset.effective_mems"));
}

CpuList Hierarchy::possibleCpus() const { return readCpus("/sys/devices/system/cpu/possible"); }

CpuList Hierarchy::offlineCpus() const {
  const CpuList online = support::onlineCpus();
  return online.empty() ? online : without(possibleCpus(), online);
}

CpuList Hierarchy::isolatedCpus() const { return readCpus("/sys/devices/system/cpu/isolated"); }

bool Hierarchy::claimsItsCpus(const std::string& group) const {
  const auto kind =
      readFile(path(group, version_ == 1 ? "cpuset.cpu_exclusive" : "cpuset.cpus.partition"));
  return kind && !kind->starts_with(version_ == 1 ? "0" : "member");
}

CpuList Hierarchy::claimedCpus() const {
  CpuList claimed;
  for (const std::string& group : children("")) {
    if (!claimsItsCpus(group)) continue;
    // Linux 6.7 added this file, which takes precedence.
    const CpuList exclusive = readCpus(path(group, "cpuset.cpus.exclusive"));
    claimed =
        together(claimed, exclusive.empty() ? readCpus(path(group, "cpuset.cpus")) : exclusive);
  }
  // A partition that would leave the root nothing can never be valid.
  return claimed.empty() || without(effectiveCpus(""), claimed).empty() ? CpuList{} : claimed;
}

// On v2 the root's CPUs lack those of every valid partition already, at whatever depth it is.
CpuList Hierarchy::sharedCpus() const { return without(effectiveCpus(""), claimedCpus()); }

CpuList Hierarchy::usableCpus() const {
  const CpuList shared = sharedCpus();
  // A container may have been given isolated CPUs and no others.
  return confine(without(shared, isolatedCpus()), shared);
}

CpuList Hierarchy::unlimitedCpus() const {
  return without(together(effectiveCpus(""), offlineCpus()), claimedCpus());
}

// A group with exclusive CPUs hands them down to a partition, for which it may have to list them.
bool Hierarchy::limitsNothing(const std::string& group, const CpuList& cpus) const {
  return !cpus.empty() && cpus == possibleCpus() &&
         readCpus(path(group, "cpuset.cpus.exclusive")).empty();
}

void Hierarchy::retryPartition(const std::string& group) const {
  // Such as "root invalid (Cpu list in cpuset.cpus not exclusive)".
  const std::string state = readFile(path(group, "cpuset.cpus.partition")).value_or("");
  if (state.find("not exclusive") == std::string::npos) return;
  write(group, "cpuset.cpus.partition", "member");
  write(group, "cpuset.cpus.partition", state.substr(0, state.find(' ')));
}

bool Hierarchy::erasesAffinities() const {
  utsname system{};
  ::uname(&system);
  std::pair<int, int> version;
  char dot = 0;
  std::istringstream(system.release) >> version.first >> dot >> version.second;
  return version < std::pair(6, 2);
}

bool Hierarchy::write(const std::string& group, const std::string& file,
                      const std::string& text) const {
  return support::writeFile(path(group, file), text);
}

void Hierarchy::create(const std::string& group, bool threaded) const {
  const std::string action = "cannot create " + printable(path(group));
  if (version_ == 2) {
    if ((::mkdir(path(group).c_str(), 0755) != 0 && errno != EEXIST) ||
        (threaded && !write(group, "cgroup.type", "threaded"))) {
      support::throwErrno(action);
    }
    return;
  }

  const Description description(group);
  const auto set = [&](const char* file, std::string_view value) {
    cgroup_add_value_string(description.cpuset, file, std::string(support::trim(value)).c_str());
  };
  // If the root balances load over all CPUs, a group need not ask for it; one that does makes the
  // kernel recompute its scheduling domains at every write.
  if (readFile(path("", "cpuset.sched_load_balance")) == "1\n") {
    set("cpuset.sched_load_balance", "0");
  }
  const std::string parent = parentOf(group);
  set("cpuset.mems", readFile(path(parent, "cpuset.mems")).value_or(""));
  set("cpuset.cpus", support::formatCpuList(parent.empty() ? sharedCpus() : effectiveCpus(parent)));
  if (const int error = cgroup_create_cgroup(description.group, /*ignore_ownership=*/1)) {
    throw std::runtime_error(action + ": " + cgroup_strerror(error));
  }
}

// Without CAP_CHOWN, only root can move a process there.
void Hierarchy::admitOwnerOf(const std::string& home, const std::string& group) const {
  struct stat procs {};
  if (::stat(path(home, "cgroup.procs").c_str(), &procs) != 0 || procs.st_uid == 0) return;
  std::ignore = ::chown(path(group, "cgroup.procs").c_str(), procs.st_uid, procs.st_gid);
}

bool Hierarchy::remove(const std::string& group) const {
  if (version_ == 2) {
    ::rmdir(path(group).c_str());
  } else {
    cgroup_delete_cgroup_ext(Description(group).group,
                             CGFLAG_DELETE_EMPTY_ONLY | CGFLAG_DELETE_IGNORE_MIGRATION);
  }
  return inode(group) == 0;
}

bool Hierarchy::childrenHaveCpusets(const std::string& group) const {
  return version_ == 1 ||
         hasWord(readFile(path(group, "cgroup.subtree_control")).value_or(""), "cpuset");
}

bool Hierarchy::giveChildrenCpusets(const std::string& group, bool enable) const {
  return version_ == 1 || childrenHaveCpusets(group) == enable ||
         write(group, "cgroup.subtree_control", enable ? "+cpuset" : "-cpuset");
}

std::vector<pid_t> Hierarchy::readIds(const std::string& group, const std::string& file) const {
  std::istringstream text(readFile(path(group, file)).value_or(""));
  std::vector<pid_t> ids;
  // A task outside our PID namespace shows as 0, which when written would mean ourselves.
  for (pid_t id = 0; text >> id;) {
    if (id > 0) ids.push_back(id);
  }
  return ids;
}

std::vector<pid_t> Hierarchy::threads(const std::string& group) const {
  return readIds(group, threadsFile());
}

bool Hierarchy::moveThread(pid_t tid, const std::string& group) const {
  return write(group, threadsFile(), std::to_string(tid));
}

bool Hierarchy::moveProcess(pid_t pid, const std::string& group) const {
  return write(group, "cgroup.procs", std::to_string(pid));
}

bool Hierarchy::moveAll(const std::string& from, const std::string& to) const {
  // A task may fork between the listing and its move, so list again; but a busy forker or a task
  // that is exiting must not keep us here.
  constexpr int kPasses = 4;
  const std::string file = version_ == 1 ? "tasks" : "cgroup.procs";
  // A threaded group lists no processes, but the id of any thread moves its whole process.
  const std::string list = isThreaded(from) ? threadsFile() : file;
  int refusal = 0;
  bool movedAny = true;
  for (int pass = 0; pass < kPasses && std::exchange(movedAny, false); ++pass) {
    for (const pid_t id : readIds(from, list)) {
      if (from.empty() && !identifyTask(id)) continue;
      if (write(to, file, std::to_string(id))) {
        movedAny = true;
      } else if (errno != ESRCH) {
        refusal = errno;
      }
    }
  }
  errno = refusal;
  return refusal == 0;
}

}  // namespace weft::arbiter
