// Keeps "cores=N threads=M" in the file that WEFT_HOST_STATUS_FILE names, if any.
#pragma once

#include <memory>
#include <string>

#include "weft/core_policy.h"

namespace weft::host {

// Call while starting each runtime. Returns the policy to use in place of `policy`. `path` is empty
// if no file is wanted.
std::shared_ptr<CorePolicy> keepStatusFile(const std::string& path,
                                           std::shared_ptr<CorePolicy> policy);

// For the child of a fork, which lacks the thread that writes the file.
void forgetStatusFile();

// Adjusts the number of adopted workers, and waits until the file has it. The worker must be on
// its own kernel thread.
void countWorkers(int change);

}  // namespace weft::host
