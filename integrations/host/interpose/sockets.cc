// The calls that make a client socket, look at it or change it. Each first has its held bytes sent.

#include <aio.h>
#include <fcntl.h>
#include <sys/socket.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "host/interpose/sockets.h"
#include "host/interpose/wrapping.h"
#include "host/supervise/hosting_state.h"
#include "host/worker/held_writes.h"

namespace weft::host {
namespace {

int noteClient(int fd) {
  if (fd >= 0) noteServing();
  if (fd >= 0 && WriteHolder::isOn()) ClientSocket::noteAccepted(fd);
  return fd;
}

void changesSocket(const long* arguments) { beforeChange(static_cast<int>(arguments[0])); }

void endsHolding(const long* arguments) { retireSocket(static_cast<int>(arguments[0])); }

// The C library writes to the socket and closes it without calling a wrapper.
void beforeStream(const long* arguments) { beforeClosing(arguments[0], arguments[0]); }

void beforeAsynchronousWrite(const long* arguments) {
  returnToKernelThread(Departure::kProcess);
  retireSocket(reinterpret_cast<const aiocb*>(arguments[0])->aio_fildes);
}

void beforeConnect(const long* arguments) {
  sendOwnWrites();
  endsHolding(arguments);
}

}  // namespace

void beforeFcntl(const long* arguments) {
  const auto fd = static_cast<int>(arguments[0]);
  const auto command = static_cast<int>(arguments[1]);
  if (command == F_SETLKW || command == F_OFD_SETLKW) returnToKernelThread(Departure::kWait);
  if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) retireSocket(fd);
  if (command == F_SETFL) beforeChange(fd);
}

}  // namespace weft::host

using namespace weft::host;

WEFT_REDIRECT(fcntl, beforeFcntl)
WEFT_REDIRECT(fcntl64, beforeFcntl)
WEFT_REDIRECT(ioctl, changesSocket)
WEFT_REDIRECT(setsockopt, changesSocket)
WEFT_REDIRECT(shutdown, endsHolding)
WEFT_REDIRECT(fdopen, beforeStream)
WEFT_REDIRECT(vdprintf, endsHolding)
WEFT_REDIRECT(__vdprintf_chk, endsHolding)
WEFT_REDIRECT(backtrace_symbols_fd, [](const long* arguments) { endsHolding(arguments + 2); })
WEFT_REDIRECT(connect, beforeConnect)
WEFT_REDIRECT(aio_write, beforeAsynchronousWrite)
WEFT_REDIRECT(aio_write64, beforeAsynchronousWrite)

#pragma GCC visibility push(default)
extern "C" {

int __vdprintf_chk(int, int, const char*, va_list);

// WEFT_REDIRECT does not keep the registers of floating-point arguments.
int dprintf(int fd, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int result = vdprintf(fd, format, arguments);
  va_end(arguments);
  return result;
}

int __dprintf_chk(int fd, int level, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int result = __vdprintf_chk(fd, level, format, arguments);
  va_end(arguments);
  return result;
}

int accept(int listener, sockaddr* address, socklen_t* length) {
  return noteClient(WEFT_NEXT(accept)(listener, address, length));
}

int accept4(int listener, sockaddr* address, socklen_t* length, int flags) {
  return noteClient(WEFT_NEXT(accept4)(listener, address, length, flags));
}

int getsockopt(int fd, int level, int name, void* value, socklen_t* size) noexcept {
  beforeUse(fd);
  const int result = WEFT_NEXT(getsockopt)(fd, level, name, value, size);
  if (result == 0 && level == SOL_SOCKET && name == SO_ERROR && *size == sizeof(int)) {
    if (const int error = takeLateError(fd)) std::memcpy(value, &error, sizeof error);
  }
  return result;
}

}  // extern "C"
#pragma GCC visibility pop
