#pragma once

#include <sys/resource.h>

namespace weft::host {

// Call before this process sets one of its limits.
void beforeLimit(int resource, const rlimit* limit);

}  // namespace weft::host
