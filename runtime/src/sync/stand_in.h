#pragma once

#include "thread/thread_record.h"
#include "weft/semaphore.h"

namespace weft::detail {

// Keeps a place in a WaitQueue for a thread that waits in several queues at once, since a thread's
// own record can be in only one. The waiting thread owns it.
//
// Its word lacks kLive, by which a waker tells it from a thread without reading another cache line.
// The waker then releases one permit of `wakeUps`. A stand-in that a waker has taken off its queue
// must live until its owner has acquired that permit.
struct StandIn : Thread {
  Semaphore* wakeUps = nullptr;
};

}  // namespace weft::detail
