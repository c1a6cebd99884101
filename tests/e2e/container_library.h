// Starting a program as a container engine does that has been given Weft's mount and variable.
#pragma once

#include "cli/run_program.h"

namespace weft::test {

inline const std::string kContainerFolder = WEFT_BIN_DIR "/../lib/weft/container";

// What to put in front of the command. In a container, the socket is beside the library instead.
inline CommandLine asInContainer(const std::string& socket, const CommandLine& variables = {}) {
  return CommandLine{"env", "LD_PRELOAD=" + kContainerFolder + "/libweft-preload.so",
                     "WEFT_SOCKET=" + socket} +
         variables;
}

}  // namespace weft::test
