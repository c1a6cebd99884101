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

// What would keep the program at `path` from being hosted if the caller executed it: the cause and
// the remedy, as one line. For a script, this is about its interpreter. It is empty if there is no
// obstacle, or if the file does not show one.
std::string obstacleToHosting(const std::string& path);

// Prints the obstacle, if there is one, as a line on standard error.
void warnIfUnhostable(const std::string& path);

}  // namespace weft::host
