// All that Weft does in a forked child, in one order.
//
// The child has only the thread that called fork(). Any lock of the parent's runtime may have been
// held at that moment, so the child abandons that runtime as it stands and may start its own.
#pragma once

#include <atomic>

namespace weft::detail {

// The child raises this before its first step. An object that carries an earlier value belongs to
// the parent.
inline std::atomic<unsigned> processEpoch{0};

// The steps, in the order in which the child takes them.
enum class ForkStep {
  // Starts an empty list of free thread records.
  kThreadRecords,
  // Starts an empty list of free descriptor states.
  kIoStates,
  // Forgets the name lookups that were under way.
  kLookups,
  // Starts an empty set of living ThreadLocal objects.
  kLocalKeys,
  // Makes the thread that forked a plain kernel thread.
  kForkingThread,
  // Hides the parent's runtime from the child's calls.
  kRun,
  // Lets the child start a runtime, now that nothing of the parent's can be reached.
  kSoleRuntime,
  // Tells the host library that the server's threads are no longer adopted.
  kHost,
};

// Has every later forked child call `action` as its `step`. A part of Weft calls this before it
// first has state to abandon, and may call it again. Any thread may call it. The action must be
// async-signal-safe.
void atForkInChild(ForkStep step, void (*action)()) noexcept;

}  // namespace weft::detail
