#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "thread/context.h"

namespace weft::detail {

// Below each stack. Wide enough that a frame with a buffer of ordinary size cannot step over it.
inline constexpr std::size_t kGuardSize = std::size_t{64} * 1024;

// Cuts guarded stacks out of large mappings, which it unmaps when it is destroyed. The
// ThreadPool owns it, and calls it under its mutex.
//
// Where the kernel has guard regions (Linux 6.13) a guard is a mark in the page table. Elsewhere
// it takes mprotect(), and each stack then counts twice against vm.max_map_count.
class StackArena {
 public:
  explicit StackArena(std::size_t stackSize);
  StackArena(const StackArena&) = delete;
  StackArena& operator=(const StackArena&) = delete;
  ~StackArena();

  // Nothing if the kernel refuses. The first refusal is explained on standard error.
  std::optional<Stack> allocate();

  // What stood on standard error, or empty if the kernel has refused nothing.
  std::string refusal() const { return refusal_.data(); }

  // Gives a stack's memory back to the kernel. The stack and its guard remain usable.
  static void discardContents(Stack stack);

  static bool kernelHasGuardRegions();

 private:
  static constexpr std::size_t kStacksPerMapping = 64;

  std::size_t stride() const { return kGuardSize + stackSize_; }
  bool mapMore();
  std::nullopt_t refuse(std::size_t bytes);

  const std::size_t stackSize_;
  const bool guardRegions_;
  std::vector<std::span<std::byte>> mappings_;
  // The end of the last mapping, from which no stack has been cut yet.
  std::span<std::byte> unused_;
  std::size_t stacks_ = 0;
  // The explanation of the first refusal. It ends with a zero byte.
  std::array<char, 512> refusal_{};
};

}  // namespace weft::detail
