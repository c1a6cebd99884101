#include "host/profiles/hostable.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "host/profiles/program_format.h"
#include "host/profiles/secure_mode.h"
#include "support/file_descriptor.h"
#include "support/text.h"

namespace weft::host {
namespace {

// The kernel follows a chain of at most this many scripts.
constexpr int kMostScripts = 5;

// The program on a script's first line; empty if this is no script.
std::string interpreterOf(int fd) {
  std::array<char, 256> start{};
  if (::pread(fd, start.data(), start.size() - 1, 0) < 2) return {};
  std::string_view line = start.data();
  if (!line.starts_with("#!")) return {};
  line = support::trim(line.substr(2));
  return std::string(line.substr(0, line.find_first_of(" \t\n")));
}

std::string_view obstacleIn(const std::string& path, int scripts) {
  const support::FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  // A program can be executable without being readable, and its mode can still be seen then.
  if (file) {
    if (const auto interpreter = interpreterOf(file.get()); !interpreter.empty()) {
      return scripts < kMostScripts ? obstacleIn(interpreter, scripts + 1) : "";
    }
    if (const auto obstacle = obstacleInFormat(file.get()); !obstacle.empty()) return obstacle;
  }
  return causeOfSecureMode(path);
}

}  // namespace

int numberIn(const char* variable, int otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? support::parseNumber<int>(text).value_or(otherwise) : otherwise;
}

std::string obstacleToHosting(const std::string& path) { return std::string(obstacleIn(path, 0)); }

void warnIfUnhostable(const std::string& path) {
  if (const std::string obstacle = obstacleToHosting(path); !obstacle.empty()) {
    std::fprintf(stderr, "weft: '%s' will not run on the runtime: %s\n",
                 support::printable(path).c_str(), obstacle.c_str());
  }
}

}  // namespace weft::host
