#include "support/refusals.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "support/file_descriptor.h"

namespace weft::support {
namespace {

// A guarded stack takes two mappings, and a split may briefly need more.
constexpr unsigned long kSpareMappings = 4;

template <typename... Values>
Refusal say(const char* format, Values... values) {
  Refusal text{};
  std::snprintf(text.data(), text.size(), format, values...);
  return text;
}

// The number at `index` among those in a short file, or 0.
unsigned long numberIn(const char* path, int index = 0) {
  const FileDescriptor file(::open(path, O_RDONLY | O_CLOEXEC));
  std::array<char, 160> text{};
  if (!file || ::read(file.get(), text.data(), text.size() - 1) <= 0) return 0;
  char* rest = text.data();
  while (index-- > 0) std::strtoul(rest, &rest, 10);
  return std::strtoul(rest, nullptr, 10);
}

unsigned long countMappings() {
  const FileDescriptor file(::open("/proc/self/maps", O_RDONLY | O_CLOEXEC));
  std::array<char, 1024> text;
  unsigned long lines = 0;
  for (ssize_t size = 0; file && (size = ::read(file.get(), text.data(), text.size())) > 0;) {
    lines += std::count(text.begin(), text.begin() + size, '\n');
  }
  return lines;
}

unsigned long softLimit(decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  return ::getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

// Whether `bytes` more would take that field of /proc/self/statm beyond `limit`.
bool wouldExceed(unsigned long limit, int field, std::size_t bytes) {
  return limit != RLIM_INFINITY &&
         numberIn("/proc/self/statm", field) * ::getpagesize() + bytes > limit;
}

std::size_t defaultStackSize() {
  pthread_attr_t attributes;
  std::size_t size = 0;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_getstacksize(&attributes, &size);
  ::pthread_attr_destroy(&attributes);
  return size;
}

}  // namespace

Refusal whyNoMemory(std::size_t bytes, int error) noexcept {
  if (error == EAGAIN) {
    return say(
        "the process locks its memory, and has reached its limit of %lu KiB for that; raise "
        "ulimit -l (RLIMIT_MEMLOCK)",
        softLimit(RLIMIT_MEMLOCK) >> 10);
  }
  if (const auto limit = softLimit(RLIMIT_AS); wouldExceed(limit, 0, bytes)) {
    return say(
        "the process has reached its limit of %lu MiB of address space; raise ulimit -v "
        "(RLIMIT_AS)",
        limit >> 20);
  }
  if (const auto limit = softLimit(RLIMIT_DATA); wouldExceed(limit, 5, bytes)) {
    return say(
        "the process has reached its limit of %lu MiB of writable mappings; raise ulimit -d "
        "(RLIMIT_DATA)",
        limit >> 20);
  }
  if (const auto limit = numberIn("/proc/sys/vm/max_map_count");
      limit != 0 && countMappings() + kSpareMappings >= limit) {
    return say("the process has reached the limit of %lu mappings; raise vm.max_map_count", limit);
  }
  if (numberIn("/proc/sys/vm/overcommit_memory") == 2) {
    return say("%s",
               "vm.overcommit_memory is 2, so untouched memory counts too, and the machine has "
               "reached its CommitLimit; raise vm.overcommit_ratio, or add swap");
  }
  return say("%s", "the process has run out of addresses, or the kernel out of memory");
}

Refusal whyNoThread() noexcept {
  // The C library reports a stack that it could not map as EAGAIN too.
  const std::size_t bytes = defaultStackSize() + ::getpagesize();
  void* const stack =
      ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  // Its guard page takes a second mapping.
  const bool fits = stack != MAP_FAILED && ::mprotect(stack, 1, PROT_NONE) == 0;
  const Refusal noMemory = fits ? Refusal{} : whyNoMemory(bytes, errno);
  if (stack != MAP_FAILED) ::munmap(stack, bytes);
  if (!fits) {
    return say("its stack takes %zu KiB (ulimit -s), and %.190s", bytes >> 10, noMemory.data());
  }

  // The limit does not bind root. Nothing tells how many threads a user has, but they cannot be
  // more than the machine has, which is the number after the slash in /proc/loadavg.
  std::array<char, 160> load{};
  const FileDescriptor file(::open("/proc/loadavg", O_RDONLY | O_CLOEXEC));
  const bool isKnown = file && ::read(file.get(), load.data(), load.size() - 1) > 0;
  const char* const slash = std::ranges::find(load, '/');
  const unsigned long threads =
      isKnown && slash != load.end() ? std::strtoul(slash + 1, nullptr, 10) : RLIM_INFINITY - 1;
  if (const auto limit = softLimit(RLIMIT_NPROC); ::getuid() != 0 && limit <= threads) {
    return say(
        "the user may have only %lu processes and threads in all; raise ulimit -u (RLIMIT_NPROC), "
        "and if that does not help, the cgroup's pids.max",
        limit);
  }
  return say("%s",
             "the cgroup or the machine may have no more threads; raise the cgroup's pids.max "
             "(TasksMax= in systemd), or else kernel.threads-max and kernel.pid_max");
}

void throwThreadRefused(const std::system_error& error) {
  std::string text = "cannot start a kernel thread";
  if (error.code() == std::errc::resource_unavailable_try_again) {
    text.append(": ").append(whyNoThread().data());
  }
  throw std::system_error(error.code(), text);
}

}  // namespace weft::support
