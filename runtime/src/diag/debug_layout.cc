#include "diag/debug_layout.h"

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "sched/dispatcher.h"

namespace weft::detail {

// None of these types has a virtual base, which is all that the compilers need.
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

// Tells a debugger where the runtime's structures are. There is one per copy of the library. Its
// fields are words of 64 bits in an ELF section of their own, which survives stripping, unlike
// symbols and types. Raise the version at any change to them, to the meaning of a Word's bits, or
// to the size of a field that they locate, and change the script to match.
struct DebugLayout {
  std::uint64_t version = 2;
  const void* records = &newestRecord;
  const void* epoch = &processEpoch;
  std::atomic<std::uint64_t> savedRegistersSize{0};

  std::uint64_t threadOlderRecord = offsetof(Thread, olderRecord);
  std::uint64_t threadSerial = offsetof(Thread, serial);
  std::uint64_t threadEpoch = offsetof(Thread, epoch);
  std::uint64_t threadWord = offsetof(Thread, word);
  std::uint64_t threadName = offsetof(Thread, name);
  std::uint64_t threadStack = offsetof(Thread, stack);
  std::uint64_t threadRegisters = offsetof(Thread, context) + offsetof(Context, registers_);
  std::uint64_t threadCore = offsetof(Thread, dispatcher);
  std::uint64_t threadThreadPointer = offsetof(Thread, threadPointer);
  std::uint64_t threadAwaitedFd = offsetof(Thread, awaitedFd);

  std::uint64_t coreId = offsetof(Dispatcher, id_);
  std::uint64_t coreKernelThread = offsetof(Dispatcher, kernelThread_);
  std::uint64_t coreRunning = offsetof(Dispatcher, running_);
  std::uint64_t coreActivity = offsetof(Dispatcher, lock_) + offsetof(DispatchLock, activity_);
  std::uint64_t coreOccupants = offsetof(Dispatcher, slots_) + offsetof(SlotTable, occupants_);
  std::uint64_t coreSuspendedOn = offsetof(Dispatcher, slots_) + offsetof(SlotTable, suspendedOn_);
  std::uint64_t slots = kSlots;
};
static_assert(kLive == 1 && kParked == 2 && kKernel == 32 && kClassShift == 16 &&
                  sizeof(ThreadName) == 32,
              "the gdb script knows these");

namespace {

[[gnu::section("weft_debug"), gnu::used]] constinit DebugLayout layout;

}  // namespace

void completeDebugLayout() noexcept {
  layout.savedRegistersSize.store(Context::savedRegistersSize(), std::memory_order_relaxed);
}

}  // namespace weft::detail
