#pragma once

namespace weft::host {

// Gets the arguments of a call of fcntl() that is about to be made.
void beforeFcntl(const long* arguments);

}  // namespace weft::host
