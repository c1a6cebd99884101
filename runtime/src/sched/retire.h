#pragma once

#include "thread/thread_record.h"

namespace weft::detail {

// Ends the calling thread as others see it: destroys its locals, gives up its exclusive core if it
// has one, and wakes its joiners. It may wait, and so change cores. Returns the record's vacant
// word.
Word retire(Thread& self) noexcept;

}  // namespace weft::detail
