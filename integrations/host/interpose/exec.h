#pragma once

namespace weft::host {

// Keeps what the exec family needs to restore a cleared environment. Call it before main(), with
// argv[0]: a server may overwrite both.
void prepareForExec(const char* programName);

}  // namespace weft::host
