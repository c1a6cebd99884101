#pragma once

namespace weft::policies {

// How often the calling kernel thread has called operator new.
long allocationCount();

}  // namespace weft::policies
