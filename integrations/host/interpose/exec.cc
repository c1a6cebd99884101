// The exec family. A child of vfork() calls these, so they must change nothing and allocate
// nothing.
//
// A launcher that clears the environment, such as `env -i`, would lose the host library on the way
// to the server. So would a server that executes itself anew, as nginx does for an upgrade. Those
// get Weft's variables back. Any other program that a server runs gets just what it was given.

#include "host/interpose/exec.h"

#include <alloca.h>
#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <span>
#include <string>
#include <string_view>

#include "host/interpose/main_thread.h"
#include "host/interpose/wrapping.h"
#include "host/launch/settings.h"
#include "host/profiles/hostable.h"
#include "host/supervise/hosting_state.h"

namespace weft::host {
namespace {

// The stack has to hold the new environment's pointers.
constexpr std::size_t kMostVariables = 2048;

// What prepareForExec() keeps. It is never destroyed.
struct Restoration {
  std::string programName;
  std::vector<std::string> variables;
  struct stat program {};
};
const Restoration* restoration = nullptr;

// With its equals sign.
std::string_view nameOf(std::string_view entry) { return entry.substr(0, entry.find('=') + 1); }

std::span<char* const> entriesOf(char* const* environment) {
  std::size_t count = 0;
  while (environment != nullptr && environment[count] != nullptr) ++count;
  return {environment, count};
}

bool has(std::span<char* const> environment, std::string_view name) {
  return std::ranges::any_of(environment,
                             [&](std::string_view entry) { return entry.starts_with(name); });
}

// A script that `weft run` started may end by becoming a program that cannot be hosted. `file` may
// be a name that is still to be looked up in PATH.
void beforeExec(const char* file, bool searchesPath) {
  returnToKernelThread(Departure::kProcess);
  // A server may execute itself anew from a signal handler, where the check is not safe.
  if (isOfServer() || hasHostingEnded() || !isTheCommand() || file == nullptr) return;
  if (searchesPath && std::string_view(file).find('/') == std::string_view::npos) return;
  if (const std::string obstacle = obstacleToHosting(file); !obstacle.empty()) {
    warnIfUnhostable(file);
    settings().noteUnhosted(obstacle);
  }
}

template <bool kSearchesPath>
void beforeExecWithList(const long* arguments) {
  beforeExec(reinterpret_cast<const char*>(arguments[0]), kSearchesPath);
}

// After an upgrade the name is the same, and otherwise at least the file is.
bool isOwnProgram(const char* file) {
  struct stat status {};
  return restoration != nullptr &&
         (restoration->programName == file ||
          (::stat(file, &status) == 0 && status.st_ino == restoration->program.st_ino &&
           status.st_dev == restoration->program.st_dev));
}

bool needsRestoring(const char* file, std::span<char* const> environment) {
  if (restoration == nullptr || environment.size() > kMostVariables) return false;
  if (isOfServer() && !isOwnProgram(file)) return false;
  // Whoever has removed only LD_PRELOAD means it.
  return std::ranges::none_of(
      environment, [](std::string_view entry) { return entry.starts_with(kGroupVariable); });
}

using Exec = int (*)(const char*, char* const*, char* const*);

int execRestoring(Exec exec, const char* file, char* const* arguments, char* const* environment) {
  const auto given = entriesOf(environment);
  if (!needsRestoring(file, given)) return exec(file, arguments, environment);

  auto** const restored = static_cast<char**>(
      alloca((given.size() + restoration->variables.size() + 1) * sizeof(char*)));
  char** end = std::ranges::copy(given, restored).out;
  for (const std::string& variable : restoration->variables) {
    if (!has(given, nameOf(variable))) *end++ = const_cast<char*>(variable.c_str());
  }
  *end = nullptr;
  return exec(file, arguments, restored);
}

// A server passes its keeper on only to itself.
int execKeeping(Exec exec, const char* file, char* const* arguments, char* const* environment) {
  const bool passesOn = isOfServer() && !hasHostingEnded() && isOwnProgram(file) &&
                        settings().keeper.setInheritable(true);
  execRestoring(exec, file, arguments, environment);
  const int error = errno;
  if (passesOn) settings().keeper.setInheritable(false);
  errno = error;
  return -1;
}

// Empty if the library came neither from `weft run` nor with a container.
std::string libraryToPreload() {
  if (settings().isInContainer()) return settings().containerFolder + kContainerPreload;
  Dl_info library{};
  const bool isKnown =
      settings().commandPid != 0 && ::dladdr(static_cast<void*>(&restoration), &library) != 0;
  return isKnown ? library.dli_fname : "";
}

// A program such as bash has a setenv() of its own, which does not work before its main().
void addToEnvironment(char* entry) {
  const auto given = entriesOf(environ);
  auto** const extended = new char* [given.size() + 2] {};
  *std::ranges::copy(given, extended).out = entry;
  environ = extended;
}

}  // namespace

void prepareForExec(const char* programName) {
  const std::string library = libraryToPreload();
  if (library.empty() || programName == nullptr) return;
  auto* const kept = new Restoration{programName, settings().variables};
  kept->variables.push_back("LD_PRELOAD=" + library);
  if (std::string group = std::string(kGroupVariable) + "="; !has(entriesOf(environ), group)) {
    kept->variables.push_back(group.append(std::to_string(settings().group.id)));
    addToEnvironment(kept->variables.back().data());
  }
  ::stat("/proc/self/exe", &kept->program);
  restoration = kept;
}

}  // namespace weft::host

WEFT_REDIRECT(execl, weft::host::beforeExecWithList<false>)
WEFT_REDIRECT(execle, weft::host::beforeExecWithList<false>)
WEFT_REDIRECT(execlp, weft::host::beforeExecWithList<true>)
WEFT_ON_KERNEL_THREAD(fexecve, kProcess)
WEFT_ON_KERNEL_THREAD(execveat, kProcess)

#pragma GCC visibility push(default)
extern "C" {

int execve(const char* path, char* const arguments[], char* const environment[]) noexcept {
  weft::host::beforeExec(path, /*searchesPath=*/false);
  return weft::host::execKeeping(WEFT_NEXT(execve), path, arguments, environment);
}

int execvpe(const char* file, char* const arguments[], char* const environment[]) noexcept {
  weft::host::beforeExec(file, /*searchesPath=*/true);
  return weft::host::execKeeping(WEFT_NEXT(execvpe), file, arguments, environment);
}

int execv(const char* path, char* const arguments[]) noexcept {
  return execve(path, arguments, environ);
}

int execvp(const char* file, char* const arguments[]) noexcept {
  return execvpe(file, arguments, environ);
}

}  // extern "C"
#pragma GCC visibility pop
