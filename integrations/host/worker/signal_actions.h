// The actions of the signals that can arrive on a core, hosting::kCoreSignals.
//
// While a server is hosted, the kernel has a handler of this library's for each of these, and the
// server's own actions are kept here. That handler moves the worker to its own kernel thread, and
// then does what the server asked for. All other signals keep the server's actions in the kernel.
//
// Any thread may call these functions, and they are async-signal-safe.
#pragma once

#include <csignal>

namespace weft::host {

// Call the first before any worker moves to a core, and the second once none ever will again.
void takeOverSignals();
void giveBackSignals();
// The second, for the child of a fork.
void giveBackSignalsInChild();

bool isCoreSignal(int number);

// sigaction(), for one of those signals.
int changeAction(int number, const struct sigaction* action, struct sigaction* previous);

}  // namespace weft::host
