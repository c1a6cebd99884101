#include "thread/stack_arena.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <utility>

namespace weft::detail {
namespace {

constexpr int kGuardInstall = 102;  // MADV_GUARD_INSTALL, which older headers lack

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
  for (std::byte* mapping : mappings_) {
#ifdef WEFT_ASAN
    __asan_unpoison_memory_region(mapping, kStacksPerMapping * stride());
#endif
    ::munmap(mapping, kStacksPerMapping * stride());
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

std::optional<Stack> StackArena::allocate() {
  if (stacks_ == mappings_.size() * kStacksPerMapping) {
    mappings_.push_back(nullptr);
    mappings_.back() = mapStacks(kStacksPerMapping * stride());
    if (mappings_.back() == nullptr) {
      mappings_.pop_back();
      return refuse();
    }
  }
  std::byte* const guard = mappings_.back() + stacks_ % kStacksPerMapping * stride();
  // Guard regions are refused in locked memory, so mprotect() is the fallback there too.
  const bool guarded = (guardRegions_ && ::madvise(guard, kGuardSize, kGuardInstall) == 0) ||
                       ::mprotect(guard, kGuardSize, PROT_NONE) == 0;
  if (!guarded) return refuse();
  ++stacks_;
  return Stack{guard + kGuardSize, stackSize_};
}

void StackArena::discardContents(Stack stack) {
  ::madvise(stack.bottom, stack.size, MADV_DONTNEED);
}

std::nullopt_t StackArena::refuse() {
  if (!std::exchange(explained_, true)) {
    std::fprintf(stderr,
                 "weft: the kernel refused a stack beyond the first %zu, so no more threads can "
                 "start until some end; %slower WEFT_STACK_SIZE, or raise the limit on address "
                 "space (ulimit -v, vm.overcommit_memory)\n",
                 stacks_,
                 guardRegions_ ? "" : "raise vm.max_map_count (each stack takes two mappings), ");
  }
  return std::nullopt;
}

}  // namespace weft::detail
