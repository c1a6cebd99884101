#include "host/profiles/hostable.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "support/file_descriptor.h"
#include "support/text.h"

namespace weft::host {
namespace {

template <typename Record>
bool readAt(int fd, std::size_t offset, Record& record) {
  return ::pread(fd, &record, sizeof record, static_cast<off_t>(offset)) == sizeof record;
}

bool isStatic(int fd, const ElfW(Ehdr) & header) {
  for (std::size_t index = 0; index < header.e_phnum; ++index) {
    ElfW(Phdr) segment;
    if (!readAt(fd, header.e_phoff + index * header.e_phentsize, segment) ||
        segment.p_type == PT_INTERP) {
      return false;
    }
  }
  return true;
}

// The program on a script's first line; empty if this is no script.
std::string interpreterOf(int fd) {
  std::array<char, 256> start{};
  if (::pread(fd, start.data(), start.size() - 1, 0) < 2) return {};
  std::string_view line = start.data();
  if (!line.starts_with("#!")) return {};
  line = support::trim(line.substr(2));
  return std::string(line.substr(0, line.find_first_of(" \t\n")));
}

// Cause and remedy, or null.
const char* obstacleIn(const std::string& path, bool mayBeScript) {
  const support::FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status = {};
  if (!file || ::fstat(file.get(), &status) != 0) return nullptr;
  if (const auto interpreter = interpreterOf(file.get()); !interpreter.empty()) {
    return mayBeScript ? obstacleIn(interpreter, false) : nullptr;
  }
  ElfW(Ehdr) header;
  if (!readAt(file.get(), 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    return nullptr;
  }
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return "it is a 32-bit program; use a 64-bit build";
  if (isStatic(file.get(), header)) {
    return "it is statically linked; use a dynamically linked build";
  }
  if (((status.st_mode & S_ISUID) != 0 && status.st_uid != ::getuid()) ||
      ((status.st_mode & S_ISGID) != 0 && status.st_gid != ::getgid())) {
    return "it is set-user-ID or set-group-ID; start it as its owner";
  }
  return nullptr;
}

}  // namespace

int numberIn(const char* variable, int otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? support::parseNumber<int>(text).value_or(otherwise) : otherwise;
}

void warnIfUnhostable(const std::string& path) {
  if (const char* obstacle = obstacleIn(path, true)) {
    std::fprintf(stderr, "weft: '%s' will not run on the runtime: %s\n",
                 support::printable(path).c_str(), obstacle);
  }
}

}  // namespace weft::host
