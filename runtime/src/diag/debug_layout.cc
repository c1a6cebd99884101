#include "diag/debug_layout.h"

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "sched/core.h"

namespace weft::detail {

// None of these types has a virtual base, which is all that the compilers need.
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

// Words of 64 bits, in a section of their own, which outlasts stripping as symbols and types do
// not. Raise the version at any change to them, to the meaning of a Word's bits, or to the size of
// a field that they locate, and change the script to match.
struct DebugLayout {
  std::uint64_t version = 1;
  // Linked through Thread::olderRecord. Released, though only a debugger follows the links.
  std::atomic<Thread*> newestRecord{nullptr};
  const void* epoch = &processEpoch;
  std::atomic<std::uint64_t> savedRegistersSize{0};

  std::uint64_t threadOlderRecord = offsetof(Thread, olderRecord);
  std::uint64_t threadSerial = offsetof(Thread, serial);
  std::uint64_t threadEpoch = offsetof(Thread, epoch);
  std::uint64_t threadWord = offsetof(Thread, word);
  std::uint64_t threadName = offsetof(Thread, name);
  std::uint64_t threadStack = offsetof(Thread, stack);
  std::uint64_t threadRegisters = offsetof(Thread, context) + offsetof(Context, registers_);
  std::uint64_t threadCore = offsetof(Thread, core);
  std::uint64_t threadThreadPointer = offsetof(Thread, threadPointer);
  std::uint64_t threadAwaitedFd = offsetof(Thread, awaitedFd);

  std::uint64_t coreId = offsetof(Core, id_);
  std::uint64_t coreKernelThread = offsetof(Core, kernelThread_);
  std::uint64_t coreRunning = offsetof(Core, running_);
  std::uint64_t coreActivity = offsetof(Core, lock_) + offsetof(DispatchLock, activity_);
  std::uint64_t coreOccupants = offsetof(Core, slots_) + offsetof(SlotTable, occupants_);
  std::uint64_t coreSuspendedOn = offsetof(Core, slots_) + offsetof(SlotTable, suspendedOn_);
  std::uint64_t slots = kSlots;
};
static_assert(kLive == 1 && kParked == 2 && kKernel == 32 && kClassShift == 16 &&
                  sizeof(ThreadName) == 32,
              "the gdb script knows these");

namespace {

[[gnu::section("weft_debug"), gnu::used]] constinit DebugLayout layout;
constinit std::atomic<std::uint32_t> lastSerial{0};

}  // namespace

void announceRecord(Thread& thread) noexcept {
  layout.savedRegistersSize.store(Context::savedRegistersSize(), std::memory_order_relaxed);
  thread.serial = lastSerial.fetch_add(1, std::memory_order_relaxed) + 1;
  thread.olderRecord = layout.newestRecord.load(std::memory_order_relaxed);
  while (!layout.newestRecord.compare_exchange_weak(thread.olderRecord, &thread,
                                                    std::memory_order_release)) {
  }
}

}  // namespace weft::detail
