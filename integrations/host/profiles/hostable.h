// What `weft run` and the host library share: the variables between them, and the warning that a
// command does not run on the runtime.
#pragma once

#include <string>

namespace weft::host {

// Holds the pid that `weft run` had, and so that its command has.
inline constexpr const char* kCommandPidVariable = "WEFT_RUN_PID";
// Holds the descriptor of its connection to the arbiter.
inline constexpr const char* kConnectionVariable = "WEFT_CONNECTION_FD";

// The whole number in an environment variable.
int numberIn(const char* variable, int otherwise);

// Prints one line on standard error if the host library is not going to be loaded into the program
// at `path`, or into its interpreter if it is a script. Silent if the file cannot be read.
void warnIfUnhostable(const std::string& path);

}  // namespace weft::host
