// What a debugger needs to find the user threads. Its reader is runtime/gdb/weft_gdb.py.
#pragma once

#include "thread/thread_record.h"

namespace weft::detail {

// Gives a new record its serial number, and adds it to the list that a debugger walks. It takes no
// lock, so the list is whole at every instruction, and in a forked child.
void announceRecord(Thread& thread) noexcept;

}  // namespace weft::detail
