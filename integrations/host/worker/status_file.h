// Keeps "cores=N threads=M" in the file that WEFT_HOST_STATUS_FILE names, if any.
#pragma once

#include <memory>

#include "weft/core_policy.h"

namespace weft::host {

// Call once, while starting the runtime. Returns the policy to use in place of `policy`.
std::shared_ptr<CorePolicy> startStatusFile(std::shared_ptr<CorePolicy> policy);

// Adjusts the number of adopted workers, and waits until the file has it. The worker must be on
// its own kernel thread.
void countWorkers(int change);

}  // namespace weft::host
