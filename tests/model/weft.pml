// The whole model. A scenario defines its sizes, includes this, and starts its plain threads.

#include "state.pml"
#include "properties.pml"
#include "placement.pml"
#include "slot_table.pml"
#include "user_thread.pml"
#include "wakers.pml"
#include "maintenance.pml"
#include "core.pml"

inline script(t, first, second) {
  scripts[t * STEPS] = first;
  scripts[t * STEPS + 1] = second;
  scripts[t * STEPS + 2] = Exit
}

// Starts the runtime with the dedicated cores in the mask `held` already serving.
inline start(held) {
  for (each : 0 .. CORES - 1) {
    for (eachSlot : 0 .. SLOTS - 1) {
      makeBare(each, eachSlot);
      word[bareMailbox(each, eachSlot)] = kBare
    }
    if
    :: (held) & bit(each) -> cores[each].granted = true; cores[each].state = 0; servingCores++
    :: else
    fi;
    if
    :: each == kSharedCore -> cores[each].state = 0
    :: else
    fi;
    run KernelThread(each)
  }
  listed = held
}

// Waits until every core is idle and the shared one sleeps.
inline settle() {
  timeout
}

// Waits until nothing can move, and checks what is left.
inline finish() {
  atomic { timeout -> requireNothingLost() }
}
