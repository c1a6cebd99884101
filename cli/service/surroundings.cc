#include "service/surroundings.h"

#include <grp.h>
#include <link.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>

#include "host/profiles/hostable.h"
#include "support/child_process.h"
#include "support/error.h"
#include "support/file_descriptor.h"
#include "support/program_location.h"
#include "support/text.h"

namespace weft::cli {
namespace {

std::string resolve(const std::string& path) {
  std::error_code error;
  const auto resolved = std::filesystem::weakly_canonical(path, error);
  return error ? path : resolved.string();
}

// The host library needs no shared library that `weft` does not need too.
std::vector<std::string> findLibraries() {
  std::vector<std::string> paths{
      resolve(support::besideThisProgram("../lib/weft/libweft-host.so"))};
  ::dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* found) {
        if (object->dlpi_name[0] != '/') return 0;
        auto& known = *static_cast<std::vector<std::string>*>(found);
        const std::string folder = std::filesystem::path(resolve(object->dlpi_name)).parent_path();
        if (std::ranges::count(known, folder) == 0) known.push_back(folder);
        return 0;
      },
      &paths);
  return paths;
}

SyscallSets askForSyscallSets() {
  support::ChildProcess analyze({"systemd-analyze", "--no-pager", "syscall-filter"},
                                {.environment = {"SYSTEMD_COLORS=0"}});
  if (analyze.wait(std::chrono::seconds(60)) != 0) {
    throw std::runtime_error("`systemd-analyze syscall-filter` failed (" +
                             support::printable(support::trim(analyze.errors())) +
                             "); it is needed to read the unit's SystemCallFilter=");
  }
  return parseSyscallSets(analyze.output());
}

// Takes on the service's identity, as far as this process may. A user or group that does not exist
// yet, such as a dynamic one, owns no file, so any unprivileged number stands for it.
void becomeLike(const Launch& launch) {
  constexpr unsigned kNobody = 65534;
  if (launch.noNewPrivileges) ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const std::string name = launch.user.empty() ? "root" : launch.user;
  const auto number = support::parseNumber<uid_t>(name);
  const passwd* user = number ? ::getpwuid(*number) : ::getpwnam(name.c_str());
  const uid_t uid = user != nullptr ? user->pw_uid : number.value_or(kNobody);
  gid_t gid = user != nullptr ? user->pw_gid : kNobody;
  if (!launch.group.empty()) {
    const group* named = ::getgrnam(launch.group.c_str());
    gid = named != nullptr ? named->gr_gid
                           : support::parseNumber<gid_t>(launch.group).value_or(kNobody);
  }
  if (::geteuid() == 0 && (::setgid(gid) != 0 || ::setuid(uid) != 0)) ::_exit(1);
}

// The answer depends on who executes the program, so a child process asks as that user.
std::string obstacleToPreloading(const Launch& launch) {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) support::throwErrno("cannot make a pipe");
  const support::FileDescriptor reader(ends[0]);
  pid_t child = 0;
  {
    const support::FileDescriptor writer(ends[1]);
    child = ::fork();
    if (child < 0) support::throwErrno("cannot start a process to examine the program");
    if (child == 0) {
      becomeLike(launch);
      const std::string obstacle = host::obstacleToHosting(launch.path);
      ::_exit(::write(writer.get(), obstacle.data(), obstacle.size()) < 0 ? 1 : 0);
    }
  }
  std::array<char, PIPE_BUF> answer{};
  const ssize_t length = ::read(reader.get(), answer.data(), answer.size());
  ::waitpid(child, nullptr, 0);
  return {answer.data(), length > 0 ? static_cast<std::size_t>(length) : 0};
}

}  // namespace

Surroundings probeSurroundings(const std::string& socket) {
  return {
      .weft = resolve("/proc/self/exe"),
      .libraries = findLibraries(),
      .socketFolder = socket.empty() ? "" : resolve(std::filesystem::path(socket).parent_path()),
      .cpus = static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN)),
      .hasGroup = ::getgrnam("weft") != nullptr,
      .syscallSets = askForSyscallSets,
      .resolve = resolve,
      .isExecutable = [](const std::string& path) { return ::access(path.c_str(), X_OK) == 0; },
      .obstacleToPreloading = obstacleToPreloading};
}

}  // namespace weft::cli
