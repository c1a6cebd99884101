#pragma once

#include <memory>

#include "io/epoll_backend.h"
#include "io/io_backend.h"

namespace weft::detail {

// Makes a back end for one core out of an io_uring of its own, in which finding no event takes no
// system call. The core also goes on polling `sharedSet` through it. Returns null if the kernel is
// older than 6.1 or refuses, or if Weft was built without liburing.
//
// Only a program that waits for a Descriptor reaches this function, and so links liburing.
std::unique_ptr<IoBackend> makeUringBackend(EpollBackend& sharedSet);

}  // namespace weft::detail
