// Tells the CPUs that the arbiter has taken from a process from those that its operator has.
#pragma once

#include <string>

#include "arbiter/control.h"
#include "support/cpu_list.h"

namespace weft::host {

// All CPUs of the arbiter's, whether they are granted or not.
support::CpuList cpusOf(const arbiter::Status& status);

// The CPUs that the calling thread could run on if the arbiter had emptied none. `lists` is the
// value of kCpusVariable.
support::CpuList cpusWithoutArbiter(const std::string& lists);

}  // namespace weft::host
