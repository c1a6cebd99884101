// The calls that make the descriptors of an event loop, and the one that limits them.

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "host/interpose/limits.h"
#include "host/interpose/wrapping.h"
#include "host/worker/descriptors.h"

namespace {

using weft::host::renumber;
using weft::host::Worker;

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int epoll_create(int size) noexcept {
  const int fd = renumber(WEFT_NEXT(epoll_create)(size));
  if (fd >= 0) Worker::forgetDescriptor(fd);
  return fd;
}

int epoll_create1(int flags) noexcept {
  const int fd = renumber(WEFT_NEXT(epoll_create1)(flags));
  if (fd >= 0) Worker::forgetDescriptor(fd);
  return fd;
}

int eventfd(unsigned count, int flags) noexcept {
  return renumber(WEFT_NEXT(eventfd)(count, flags));
}

int timerfd_create(clockid_t clock, int flags) noexcept {
  return renumber(WEFT_NEXT(timerfd_create)(clock, flags));
}

int pipe2(int fds[2], int flags) noexcept {
  if (WEFT_NEXT(pipe2)(fds, flags) != 0) return -1;
  fds[0] = renumber(fds[0]);
  fds[1] = renumber(fds[1]);
  return 0;
}

int setrlimit(__rlimit_resource_t resource, const rlimit* limit) noexcept {
  weft::host::beforeLimit(resource, limit);
  if (resource != RLIMIT_NOFILE) return WEFT_NEXT(setrlimit)(resource, limit);
  const rlimit given = weft::host::withRoomToRenumber(*limit);
  return WEFT_NEXT(setrlimit)(resource, &given);
}

}  // extern "C"
#pragma GCC visibility pop
