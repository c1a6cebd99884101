#include "daemon/events.h"

#include <linux/netlink.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <string_view>

#include "support/error.h"

namespace weft::arbiter {

Signals::Signals() {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) ::sigaddset(&set, number);
  ::sigprocmask(SIG_BLOCK, &set, nullptr);
  // Losing the log's reader must not stop the daemon.
  ::signal(SIGPIPE, SIG_IGN);
  fd_.reset(::signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!fd_) support::throwErrno("cannot receive signals");
}

int Signals::next() {
  signalfd_siginfo info{};
  return ::read(fd_.get(), &info, sizeof info) > 0 ? static_cast<int>(info.ssi_signo) : 0;
}

HotplugEvents::HotplugEvents()
    : fd_(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT)) {
  const sockaddr_nl kernelEvents{.nl_family = AF_NETLINK, .nl_groups = 1};
  if (::bind(fd(), reinterpret_cast<const sockaddr*>(&kernelEvents), sizeof kernelEvents) != 0) {
    fd_.reset();
  }
}

bool HotplugEvents::takeCpuEvent() {
  char text[256];
  const ssize_t length = ::recv(fd(), text, sizeof text, 0);
  // ENOBUFS means that events were lost.
  if (length < 0) return errno == ENOBUFS;
  return std::string_view(text, length).find("@/devices/system/cpu/") != std::string_view::npos;
}

}  // namespace weft::arbiter
