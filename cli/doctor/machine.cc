#include "doctor/machine.h"

#include <grp.h>
#include <linux/io_uring.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "support/child_process.h"
#include "support/files.h"
#include "support/text.h"

namespace weft::cli {
namespace {

Machine::Membership membership() {
  const passwd* account = ::getpwuid(::geteuid());
  const std::string user = account != nullptr ? account->pw_name : "";
  const group* weft = ::getgrnam("weft");
  if (weft == nullptr) return Machine::Membership::kNoSuchGroup;
  if (::getegid() == weft->gr_gid || ::group_member(weft->gr_gid) != 0) {
    return Machine::Membership::kMember;
  }
  for (char* const* member = weft->gr_mem; *member != nullptr; ++member) {
    if (*member == user) return Machine::Membership::kAtNextLogin;
  }
  return Machine::Membership::kOutside;
}

int tryIoUring() {
  io_uring_params parameters{};
  const support::FileDescriptor ring(
      static_cast<int>(::syscall(SYS_io_uring_setup, 1, &parameters)));
  return ring ? 0 : errno;
}

std::optional<std::string> askForVersion(const std::string& node, const std::string& program) try {
  // The node's programs need the node's libraries.
  const auto enterNode = [&] {
    if (!node.empty() && (::chroot(node.c_str()) != 0 || ::chdir("/") != 0)) ::_exit(1);
  };
  support::ChildProcess child({program, "--version"}, {.beforeExec = enterNode});
  if (child.wait(std::chrono::seconds(15)) != 0) return std::nullopt;
  return child.output();
} catch (const std::system_error&) {
  return std::nullopt;
}

}  // namespace

std::string Machine::node() const {
  // The pod shares the node's PID namespace, so process 1 is the node's.
  const std::string kubelet = "/var/lib/kubelet";
  return !has(kubelet) && has("/proc/1/root" + kubelet) ? "/proc/1/root" : "";
}

std::optional<std::string> Machine::read(const std::string& path) const {
  // A pipe in place of a unit's file would never answer.
  struct stat file {};
  if (::stat((root + path).c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return std::nullopt;
  const auto text = support::readFile(root + path);
  return text ? std::optional(std::string(support::trim(*text))) : std::nullopt;
}

bool Machine::has(const std::string& path) const {
  return ::access((root + path).c_str(), F_OK) == 0;
}

std::vector<std::string> Machine::list(const std::string& path, support::Entries wanted) const {
  auto names = support::listFolder(root + path, wanted);
  std::ranges::sort(names);
  return names;
}

Machine probeThisMachine(const std::string& socket, bool socketWasNamed) {
  Machine machine{.uid = ::geteuid(),
                  .membership = membership(),
                  .ioUringError = tryIoUring(),
                  .socket = socket,
                  .socketWasNamed = socketWasNamed,
                  .askForVersion = askForVersion};
  if (socket.empty()) return machine;
  machine.socketError = ::access(socket.c_str(), W_OK) == 0 ? 0 : errno;
  // A slow arbiter is not a failed one.
  machine.arbiter = takeReading(socket, std::chrono::seconds(15));
  return machine;
}

}  // namespace weft::cli
