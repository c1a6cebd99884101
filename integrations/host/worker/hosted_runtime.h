// The one runtime of a hosted process.
#pragma once

namespace weft::host {

// Starts it at the first call, which must follow a daemon's fork() and setuid().
// False if it could not start, which is explained once on standard error, and in a forked child.
// It is never stopped.
bool ensureRuntime();

// Whether ensureRuntime() has been called. Async-signal-safe.
bool wasRuntimeWanted();

// False once this is a forked child of the process that started it.
bool isOwnProcess();

// Whether the caller is starting the runtime, so that the threads it creates are not the server's.
bool isStartingRuntime();

}  // namespace weft::host
