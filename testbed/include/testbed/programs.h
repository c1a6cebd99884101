// Finding and starting the programs that an experiment consists of.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/child_process.h"
#include "support/program_location.h"

namespace weft::testbed {

using CommandLine = std::vector<std::string>;

CommandLine operator+(CommandLine first, const CommandLine& second);

using support::besideThisProgram;

// Throws if `process` has failed, naming it as `what` and quoting its last line of errors. Exit
// status 0 is no failure, because a daemon detaches that way.
void requireNoFailure(support::ChildProcess& process, const std::string& what);

// Waits until `ready` holds. Throws in the same way if `process` fails first or takes too long. In
// the latter case the message ends with `remedy`.
void awaitStart(support::ChildProcess& process, const std::string& what,
                const std::function<bool()>& ready, const std::string& remedy = "");

// The same for a server whose first line of output is its port.
int awaitPort(support::ChildProcess& process, const std::string& what);

}  // namespace weft::testbed
