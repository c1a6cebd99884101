// What `weft run` does before it becomes the server.
#pragma once

#include <string>

namespace weft::cli {

// Sets the variables that make the program at `path` a new group, starts its keeper if it needs
// one, and tells the arbiter of it. It has the host library preloaded, or else warns why not.
//
// It waits for the arbiter only briefly, and goes on without one. With `requiresArbiter` it throws
// instead, if the arbiter does not answer or the library is missing or a setting is wrong.
void prepareLaunch(const std::string& path, bool requiresArbiter);

// Throws std::system_error.
void setVariable(const char* name, const std::string& value);

}  // namespace weft::cli
