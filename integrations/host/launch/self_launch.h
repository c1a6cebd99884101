// In a container, no `weft run` precedes the server, so the host library finds out for itself what
// that command would have. Each answer takes a child process or a word with the arbiter, and most
// processes in a container are no servers. So each is worked out only when it is first needed.
//
// Any thread may call these, on its own kernel thread. They hold no lock that a fork could inherit.
#pragma once

#include <optional>

#include "host/launch/filter_probe.h"
#include "support/cpu_list.h"

namespace weft::host {

// What the process's seccomp filter leaves of hosting.
const FilterFindings& ownFilter();

// The CPUs that the process could run on if the arbiter had emptied none.
const support::CpuList& ownCpus();

// The most cores that the arbiter allows a server in a container. Nothing if it does not answer at
// once, or outside a container.
std::optional<int> allowedCores();

}  // namespace weft::host
