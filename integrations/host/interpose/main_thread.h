// The beginning and the end of a hosted program.
#pragma once

namespace weft::host {

using Main = int (*)(int, char**, char**);

// Chooses the ServerProfile, and calls the program's main() as that says.
int runMain(Main main, int argc, char** argv, char** environment);

// Whether this is the process that `weft run` became. Safe after vfork().
bool isTheCommand();

// Call as the process ends. Warns if the command succeeded without ever using the runtime or
// starting a process that might have. Async-signal-safe.
void noteExit(int status);

}  // namespace weft::host
