#pragma once

namespace weft::host {

// Keeps what the exec family needs to restore a cleared environment. Call it before main(), with
// argv[0]: a server may overwrite both. In a container, it also adds the id of the group to the
// environment if that has none, so that the programs which this process starts join its group.
void prepareForExec(const char* programName);

}  // namespace weft::host
