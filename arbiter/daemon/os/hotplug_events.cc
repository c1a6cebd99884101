#include "daemon/os/hotplug_events.h"

#include <linux/netlink.h>
#include <sys/socket.h>

#include <cerrno>
#include <string_view>

namespace weft::arbiter {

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
