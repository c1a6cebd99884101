// What a debugger needs to find the user threads. Its reader is runtime/gdb/weft_gdb.py.
#pragma once

namespace weft::detail {

// Fills in the one word that is not known at compile time. The Runtime calls it as it starts.
void completeDebugLayout() noexcept;

}  // namespace weft::detail
