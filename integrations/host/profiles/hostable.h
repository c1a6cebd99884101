// Whether a program file can be hosted. Both `weft run` and the host library ask.
#pragma once

#include <string>

namespace weft::host {

// The whole number in an environment variable.
int numberIn(const char* variable, int otherwise);

// What would keep the program at `path` from being hosted if the caller executed it: the cause and
// the remedy, as one line. For a script, this is about its interpreter. It is empty if there is no
// obstacle, or if the file does not show one.
std::string obstacleToHosting(const std::string& path);

// Prints the obstacle, if there is one, as a line on standard error.
void warnIfUnhostable(const std::string& path);

}  // namespace weft::host
