#pragma once

namespace weft::host {

// The default version of a function, from the first object that was loaded after this library and
// has it. Null if none has. It allocates nothing.
void* findInLaterObjects(const char* name);

}  // namespace weft::host
