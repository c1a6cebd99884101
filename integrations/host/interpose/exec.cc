// The exec family. A child of vfork() calls these, so they must change nothing and allocate
// nothing.
//
// A launcher that clears the environment, such as `env -i`, would lose the host library on the way
// to the server. So would a server that executes itself anew, as nginx does for an upgrade. Those
// get Weft's variables back, and its library before any others that they name in LD_PRELOAD. Any
// other program that a server runs gets just what it was given.

#include "host/interpose/exec.h"

#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <climits>
#include <cstdarg>
#include <span>
#include <string>
#include <string_view>

#include "host/interpose/main_thread.h"
#include "host/interpose/wrapping.h"
#include "host/launch/settings.h"
#include "host/profiles/hostable.h"
#include "host/supervise/hosting_state.h"
#include "support/search_path.h"

namespace weft::host {
namespace {

// The stack has to hold the new environment's pointers, and its LD_PRELOAD.
constexpr std::size_t kMostVariables = 2048;
constexpr std::size_t kLongestPreload = 4096;

constexpr std::string_view kPreload = "LD_PRELOAD=";

// What prepareForExec() keeps. It is never destroyed.
struct Restoration {
  std::string programName;
  // Each as NAME=VALUE. The first is among the others.
  std::string preload;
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

// A launcher that `weft run` started may end by becoming a program that cannot be hosted. `file`
// may be a name that is still to be looked up in PATH.
void beforeExec(const char* file, bool searchesPath) {
  returnToKernelThread(Departure::kProcess);
  // A server may execute itself anew from a signal handler, where the check is not safe.
  if (isOfServer() || hasHostingEnded() || !isTheCommand() || file == nullptr) return;
  const auto paths = searchesPath ? support::searchPath(file) : std::vector<std::string>{file};
  const auto path = std::ranges::find_if(
      paths, [](const std::string& one) { return ::access(one.c_str(), X_OK) == 0; });
  if (path == paths.end()) return;
  if (const std::string obstacle = obstacleToHosting(*path); !obstacle.empty()) {
    warnIfUnhostable(*path);
    settings().noteUnhosted(obstacle);
  }
}

// After an upgrade the name is the same, and otherwise at least the file is.
bool isOwnProgram(const char* file) {
  struct stat status {};
  return restoration != nullptr && file != nullptr &&
         (restoration->programName == file ||
          (::stat(file, &status) == 0 && status.st_ino == restoration->program.st_ino &&
           status.st_dev == restoration->program.st_dev));
}

// Whether the entry is an LD_PRELOAD that names other libraries, but none of Weft's. One with
// AddressSanitizer's does not count, because that ends the process unless it comes first.
bool displacesLibrary(std::string_view entry) {
  const auto names = [&](std::string_view part) {
    return entry.find(part) != std::string_view::npos;
  };
  return entry.starts_with(kPreload) && entry.size() > kPreload.size() &&
         entry.size() <= kLongestPreload && !names("libweft-") && !names("libasan") &&
         !names("libclang_rt.asan");
}

// `exec` makes the call with the environment that it is given.
template <typename Exec>
int execRestoring(const char* file, char* const* environment, Exec exec) {
  const auto given = entriesOf(environment);
  if (restoration == nullptr || given.size() > kMostVariables ||
      (isOfServer() && !isOwnProgram(file))) {
    return exec(environment);
  }

  auto** const restored = static_cast<char**>(
      alloca((given.size() + restoration->variables.size() + 1) * sizeof(char*)));
  char** end = std::ranges::copy(given, restored).out;
  if (char** const entry = std::find_if(restored, end, displacesLibrary); entry != end) {
    const std::string& own = restoration->preload;
    const std::string_view others = *entry + kPreload.size();
    *entry = static_cast<char*>(alloca(own.size() + others.size() + 2));
    char* const colon = std::ranges::copy(own, *entry).out;
    *colon = ':';
    *std::ranges::copy(others, colon + 1).out = '\0';
  }
  // Whoever has removed only LD_PRELOAD means it.
  if (!has(given, kGroupVariable)) {
    for (const std::string& variable : restoration->variables) {
      if (!has(given, nameOf(variable))) *end++ = const_cast<char*>(variable.c_str());
    }
  }
  *end = nullptr;
  return exec(restored);
}

// A server passes its keeper on only to itself.
template <typename Exec>
int execute(const char* file, bool searchesPath, char* const* environment, Exec exec) {
  beforeExec(file, searchesPath);
  const bool passesOn = isOfServer() && !hasHostingEnded() && isOwnProgram(file) &&
                        settings().keeper.setInheritable(true);
  execRestoring(file, environment, exec);
  const int error = errno;
  if (passesOn) settings().keeper.setInheritable(false);
  errno = error;
  return -1;
}

using PathBuffer = std::array<char, PATH_MAX>;

// A path for the file that execveat() finds with these arguments. It is empty if it is too long.
const char* pathAt(int folder, const char* file, PathBuffer& buffer) {
  if (folder == AT_FDCWD || file == nullptr || *file == '/') return file;
  const std::string_view name = file;
  constexpr std::string_view kDescriptors = "/proc/self/fd/";
  constexpr int kMostDigits = 11;
  if (kDescriptors.size() + kMostDigits + 1 + name.size() >= buffer.size()) return "";
  char* end = std::ranges::copy(kDescriptors, buffer.data()).out;
  end = std::to_chars(end, end + kMostDigits, folder).ptr;
  if (!name.empty()) *end++ = '/';
  *std::ranges::copy(name, end).out = '\0';
  return buffer.data();
}

// For execl() and its like. `exec` gets the arguments as an array. By then `rest` has moved past
// their end.
template <typename Exec>
int withArguments(const char* first, va_list& rest, Exec exec) {
  std::size_t count = 1;
  va_list counted;
  va_copy(counted, rest);
  for (const char* word = first; word != nullptr; word = va_arg(counted, char*)) ++count;
  va_end(counted);
  auto** const arguments = static_cast<char**>(alloca(count * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (std::size_t index = 1; index < count; ++index) arguments[index] = va_arg(rest, char*);
  return exec(arguments);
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
  auto* const kept =
      new Restoration{programName, std::string(kPreload) + library, settings().variables};
  kept->variables.push_back(kept->preload);
  if (std::string group = std::string(kGroupVariable) + "="; !has(entriesOf(environ), group)) {
    kept->variables.push_back(group.append(std::to_string(settings().group.id)));
    addToEnvironment(kept->variables.back().data());
  }
  ::stat("/proc/self/exe", &kept->program);
  restoration = kept;
}

}  // namespace weft::host

using weft::host::execute;
using weft::host::pathAt;
using weft::host::PathBuffer;
using weft::host::withArguments;

#pragma GCC visibility push(default)
extern "C" {

int execve(const char* path, char* const arguments[], char* const environment[]) noexcept {
  const auto next = WEFT_NEXT(execve);
  return execute(path, /*searchesPath=*/false, environment,
                 [&](char* const* variables) { return next(path, arguments, variables); });
}

int execvpe(const char* file, char* const arguments[], char* const environment[]) noexcept {
  const auto next = WEFT_NEXT(execvpe);
  return execute(file, /*searchesPath=*/true, environment,
                 [&](char* const* variables) { return next(file, arguments, variables); });
}

int fexecve(int fd, char* const arguments[], char* const environment[]) noexcept {
  const auto next = WEFT_NEXT(fexecve);
  PathBuffer buffer;
  return execute(pathAt(fd, "", buffer), /*searchesPath=*/false, environment,
                 [&](char* const* variables) { return next(fd, arguments, variables); });
}

int execveat(int folder, const char* name, char* const arguments[], char* const environment[],
             int flags) noexcept {
  const auto next = WEFT_NEXT(execveat);
  PathBuffer buffer;
  return execute(
      pathAt(folder, name, buffer), /*searchesPath=*/false, environment,
      [&](char* const* variables) { return next(folder, name, arguments, variables, flags); });
}

int execv(const char* path, char* const arguments[]) noexcept {
  return execve(path, arguments, environ);
}

int execvp(const char* file, char* const arguments[]) noexcept {
  return execvpe(file, arguments, environ);
}

int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  withArguments(first, rest, [&](char** arguments) { return execv(path, arguments); });
  va_end(rest);
  return -1;
}

int execlp(const char* file, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  withArguments(first, rest, [&](char** arguments) { return execvp(file, arguments); });
  va_end(rest);
  return -1;
}

int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  withArguments(first, rest,
                [&](char** arguments) { return execve(path, arguments, va_arg(rest, char**)); });
  va_end(rest);
  return -1;
}

}  // extern "C"
#pragma GCC visibility pop
