// The text of the drop-in that puts a service on Weft.
#pragma once

#include <string>
#include <vector>

#include "service/obstacles.h"

namespace weft::cli {

inline constexpr const char* kDropInName = "weft.conf";

// systemd ignores keys that start with "X-". This one holds the ExecStart= that a drop-in was made
// from, so that a later change to the unit can be noticed. The shipped drop-ins have it too.
inline constexpr const char* kCopiedKey = "X-WeftCopied";

// What `weft enable` has worked out for a service.
struct DropInPlan {
  Obstacles obstacles;
  // Empty if an obstacle is fatal.
  std::string text;
};

// `files` are all of the service's, in systemd's order. `flags` are for `weft run`.
DropInPlan planDropIn(const std::vector<UnitFile>& files, const std::vector<std::string>& flags,
                      const Surroundings& surroundings);

// Whether `weft enable` wrote this text.
bool isWrittenByWeft(const std::string& text);
// The flags that such a text was planned with.
std::vector<std::string> flagsIn(const std::string& text);

// The file that runs the service through `weft run`, apart from any that `weft enable` wrote. Empty
// if there is none.
std::string otherFileThatRunsWeft(const std::vector<UnitFile>& files);

}  // namespace weft::cli
