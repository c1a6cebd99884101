// Tells the CPUs that the arbiter has taken from a process from those that its operator has.
#pragma once

#include <string>

#include "support/cpu_list.h"

namespace weft::host {

// The CPUs that the calling thread could run on if the arbiter had emptied none. `lists` is the
// value of kCpusVariable.
support::CpuList cpusWithoutArbiter(const std::string& lists);

}  // namespace weft::host
