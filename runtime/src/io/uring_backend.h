#pragma once

#include <memory>

#include "io/epoll_backend.h"
#include "io/io_backend.h"

namespace weft::detail {

// Makes a back end for one core out of an io_uring of its own, which belongs to the calling kernel
// thread. The core also goes on polling `sharedSet` through it. Returns null if the kernel is older
// than 6.1 or refuses, or if Weft was built without liburing. It then sets errno, to ENOSYS
// in the first and the last case.
//
// Only a program that uses a Descriptor reaches this function, and so links liburing.
std::unique_ptr<IoBackend> makeUringBackend(EpollBackend& sharedSet);

}  // namespace weft::detail
