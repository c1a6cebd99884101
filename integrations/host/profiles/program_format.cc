#include "host/profiles/program_format.h"

#include <elf.h>
#include <link.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <optional>
#include <string>

namespace weft::host {
namespace {

#if defined(__x86_64__)
constexpr int kOwnMachine = EM_X86_64;
#elif defined(__aarch64__)
constexpr int kOwnMachine = EM_AARCH64;
#endif

template <typename Record>
bool readAt(int fd, std::size_t offset, Record& record) {
  return ::pread(fd, &record, sizeof record, static_cast<off_t>(offset)) == sizeof record;
}

// The text that starts at `offset`, up to its null byte or its 255th character.
std::string textAt(int fd, std::size_t offset) {
  std::array<char, 256> text{};
  return ::pread(fd, text.data(), text.size() - 1, static_cast<off_t>(offset)) > 0 ? text.data()
                                                                                   : "";
}

// What the segments of a program say about its loading.
struct Loading {
  // The path of the loader; empty if the program names none.
  std::string loader;
  // Whether it has a name for others to link against. Among programs without a loader, only the
  // loader itself has one.
  bool hasSoname = false;
};

bool hasSoname(int fd, const ElfW(Phdr) & dynamic) {
  ElfW(Dyn) entry;
  for (std::size_t offset = 0; offset < dynamic.p_filesz; offset += sizeof entry) {
    if (!readAt(fd, dynamic.p_offset + offset, entry) || entry.d_tag == DT_NULL) break;
    if (entry.d_tag == DT_SONAME) return true;
  }
  return false;
}

std::optional<Loading> loadingOf(int fd, const ElfW(Ehdr) & header) {
  Loading loading;
  for (std::size_t index = 0; index < header.e_phnum; ++index) {
    ElfW(Phdr) segment;
    if (!readAt(fd, header.e_phoff + index * header.e_phentsize, segment)) return std::nullopt;
    if (segment.p_type == PT_INTERP) return Loading{.loader = textAt(fd, segment.p_offset)};
    if (segment.p_type == PT_DYNAMIC) loading.hasSoname = hasSoname(fd, segment);
  }
  return loading;
}

// Go's linker leaves these sections even in a stripped program.
bool isWrittenInGo(int fd, const ElfW(Ehdr) & header) {
  const auto readSection = [&](std::size_t index, ElfW(Shdr) & section) {
    return readAt(fd, header.e_shoff + index * header.e_shentsize, section);
  };
  ElfW(Shdr) names;
  if (!readSection(header.e_shstrndx, names)) return false;
  ElfW(Shdr) section;
  for (std::size_t index = 0; index < header.e_shnum && readSection(index, section); ++index) {
    const std::string name = textAt(fd, names.sh_offset + section.sh_name);
    if (name == ".go.buildinfo" || name == ".note.go.buildid") return true;
  }
  return false;
}

}  // namespace

std::string_view obstacleInFormat(int fd) {
  ElfW(Ehdr) header;
  if (!readAt(fd, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return {};
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return "it is a 32-bit program; use a 64-bit build";
  if (header.e_machine != kOwnMachine) {
    return "it is built for another architecture; use a build for this machine";
  }
  // This comes before the linking, since no other build of such a program would help.
  if (isWrittenInGo(fd, header)) {
    return "it is a Go program, which makes its system calls without the C library; start it "
           "without Weft";
  }
  const auto loading = loadingOf(fd, header);
  if (!loading || loading->hasSoname) return {};
  if (loading->loader.empty()) return "it is statically linked; use a dynamically linked build";
  const auto loader = std::string_view(loading->loader).substr(loading->loader.rfind('/') + 1);
  if (loader.starts_with("ld-musl")) return "it is linked against musl; use a build for glibc";
  // The other names are those of links to the loader, and of its file before glibc 2.34.
  if (loader.starts_with("ld-linux") || loader == "ld.so" || loader.starts_with("ld-lsb") ||
      loader.starts_with("ld-2.")) {
    return {};
  }
  return "its dynamic loader is not glibc's; use a build for glibc";
}

}  // namespace weft::host
