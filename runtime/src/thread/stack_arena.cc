#include "thread/stack_arena.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "support/refusals.h"

namespace weft::detail {
namespace {

constexpr int kGuardInstall = 102;  // MADV_GUARD_INSTALL, which older headers lack

// Near a limit, the last stacks must leave this much for the heap.
constexpr std::size_t kHeadroom = std::size_t{4} << 20;

std::byte* mapStacks(std::size_t bytes) {
  void* mapping = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  // One touched page must not bring in 2 MiB.
  ::madvise(mapping, bytes, MADV_NOHUGEPAGE);
  return static_cast<std::byte*>(mapping);
}

std::size_t roundUpToPages(std::size_t bytes) {
  const std::size_t page = ::getpagesize();
  return (bytes + page - 1) / page * page;
}

}  // namespace

StackArena::StackArena(std::size_t stackSize)
    : stackSize_(roundUpToPages(stackSize)), guardRegions_(kernelHasGuardRegions()) {}

StackArena::~StackArena() {
  for (const std::span<std::byte> mapping : mappings_) {
#ifdef WEFT_ASAN
    __asan_unpoison_memory_region(mapping.data(), mapping.size());
#endif
    ::munmap(mapping.data(), mapping.size());
  }
}

bool StackArena::kernelHasGuardRegions() {
  std::byte* const probe = mapStacks(kGuardSize);
  if (probe == nullptr) return false;
  // Emulators accept advice that they ignore, so also have the kernel try to read the page.
  const bool works = ::madvise(probe, kGuardSize, kGuardInstall) == 0 &&
                     rawSyscall(SYS_faccessat, -1, reinterpret_cast<long>(probe), F_OK) == -EFAULT;
  ::munmap(probe, kGuardSize);
  return works;
}

bool StackArena::mapMore() {
  if (mappings_.size() == mappings_.capacity()) mappings_.reserve(2 * mappings_.size() + 1);
  std::size_t bytes = kStacksPerMapping * stride();
  std::byte* mapping = mapStacks(bytes);
  if (mapping == nullptr) {
    bytes = stride();
    mapping = mapStacks(bytes + kHeadroom);
    if (mapping == nullptr) return false;
    ::munmap(mapping + bytes, kHeadroom);
  }
  unused_ = mappings_.emplace_back(mapping, bytes);
  return true;
}

std::optional<Stack> StackArena::allocate() {
  if (unused_.empty() && !mapMore()) return refuse(stride() + kHeadroom);
  std::byte* const guard = unused_.data();
  // Guard regions are refused in locked memory, so mprotect() is the fallback there too.
  const bool guarded = (guardRegions_ && ::madvise(guard, kGuardSize, kGuardInstall) == 0) ||
                       ::mprotect(guard, kGuardSize, PROT_NONE) == 0;
  if (!guarded) return refuse(0);
  unused_ = unused_.subspan(stride());
  ++stacks_;
  return Stack{guard + kGuardSize, stackSize_};
}

void StackArena::discardContents(Stack stack) {
  ::madvise(stack.bottom, stack.size, MADV_DONTNEED);
}

// The kernel has just refused `bytes` of new memory, or with 0 a guard.
std::nullopt_t StackArena::refuse(std::size_t bytes) {
  if (refusal_[0] != 0) return std::nullopt;
  const support::Refusal cause = support::whyNoMemory(bytes, errno);
  // Smaller stacks take just as many mappings.
  const bool sizeMatters = std::strstr(cause.data(), "max_map_count") == nullptr;
  std::snprintf(
      refusal_.data(), refusal_.size(),
      "the kernel refused a stack of %zu KiB, so at most %zu threads can live at once: %s%s",
      stackSize_ >> 10, stacks_, cause.data(), sizeMatters ? ", or lower WEFT_STACK_SIZE" : "");
  // fprintf() takes more stack for an unbuffered stream than a user thread may have left.
  ::flockfile(stderr);
  for (const char* part : {"weft: ", static_cast<const char*>(refusal_.data()), "\n"}) {
    std::fputs(part, stderr);
  }
  ::funlockfile(stderr);
  return std::nullopt;
}

}  // namespace weft::detail
