// Listening and dialling.

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <limits>

#include "weft/net.h"

namespace weft {
namespace {

using namespace std::chrono_literals;
using Addresses = std::vector<SocketAddress>;

// How long an address has before the next is tried too. RFC 8305 recommends this value.
constexpr auto kHeadStart = 250ms;

std::error_code errorOf(int result) { return {result == 0 ? 0 : errno, std::system_category()}; }

void setOption(const Descriptor& socket, int level, int name, int value) {
  ::setsockopt(socket.fd(), level, name, &value, sizeof value);
}

IoResult<Descriptor> socketFor(const SocketAddress& address, int type) {
  auto socket = Descriptor::socket(address.family(), type);
  if (socket && type == SOCK_STREAM && address.family() != AF_UNIX) {
    setOption(socket.value, IPPROTO_TCP, TCP_NODELAY, 1);
  }
  return socket;
}

IoResult<Descriptor> unlessFailed(Descriptor socket, std::error_code error) {
  return {error ? Descriptor() : std::move(socket), error};
}

IoResult<Descriptor> bindTo(const SocketAddress& address, int type) {
  auto [socket, error] = socketFor(address, type);
  if (error) return {{}, error};
  // On a datagram socket this would let a second one take the same port.
  if (type == SOCK_STREAM) setOption(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.family() == AF_INET6) setOption(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  error = errorOf(::bind(socket.fd(), address.data(), address.size()));
  if (!error && type == SOCK_STREAM) {
    // The kernel cuts the length of the queue to net.core.somaxconn.
    error = errorOf(::listen(socket.fd(), std::numeric_limits<int>::max()));
  }
  return unlessFailed(std::move(socket), error);
}

IoResult<Descriptor> connectTo(const SocketAddress& address, int type, Deadline deadline,
                               const std::stop_token& stop) {
  auto [socket, error] = socketFor(address, type);
  if (!error && type == SOCK_DGRAM && address.family() == AF_UNIX) {
    // This has the kernel choose a name, without which the peer could not answer.
    const sockaddr unnamed{.sa_family = AF_UNIX};
    error = errorOf(::bind(socket.fd(), &unnamed, sizeof unnamed.sa_family));
  }
  if (!error) error = socket.connect(address.data(), address.size(), deadline, stop);
  return unlessFailed(std::move(socket), error);
}

// Whether the error only says that this machine cannot use that address, and so may use another.
bool isUnusable(std::error_code error) {
  return error == std::errc::address_family_not_supported ||
         error == std::errc::address_not_available || error == std::errc::network_unreachable ||
         error == std::errc::host_unreachable;
}

// Calls `open` for the first usable address. Both ends of a conversation that cannot try each
// address must choose alike, and IPv4 is what every peer has.
template <typename Open>
IoResult<Descriptor> openFirstUsable(std::string_view text, Deadline deadline,
                                     const std::stop_token& stop, Open open) {
  auto [addresses, error] = resolve(text, deadline, stop);
  // Without a host, the IPv6 address stands for both families.
  if (!text.starts_with(':')) {
    std::ranges::stable_partition(addresses, [](auto& one) { return one.family() == AF_INET; });
  }
  for (const SocketAddress& address : addresses) {
    auto socket = open(address);
    if (!isUnusable(socket.error)) return socket;
    if (!error) error = socket.error;
  }
  return {{}, error};
}

// Keeps the order within each family, so that a family that is broken delays the other only once.
void alternateFamilies(Addresses& addresses) {
  for (auto next = addresses.begin() + 1; next != addresses.end(); ++next) {
    const int last = (next - 1)->family();
    const auto other =
        std::find_if(next, addresses.end(), [&](auto& one) { return one.family() != last; });
    if (other == addresses.end()) return;
    std::rotate(next, other, other + 1);
  }
}

// The attempts of one dial() to connect to several addresses. The dialling thread owns it.
class Race {
 public:
  bool isEmpty() const { return sockets_.empty(); }
  std::error_code firstError() const { return firstError_; }

  // False if the attempt has failed at once.
  bool add(const SocketAddress& address) {
    auto [socket, error] = socketFor(address, SOCK_STREAM);
    if (!error) error = errorOf(::connect(socket.fd(), address.data(), address.size()));
    if (error && error != std::errc::operation_in_progress) {
      noteFailure(error);
      return false;
    }
    waits_.push_back({socket.fd(), POLLOUT, 0});
    sockets_.push_back(std::move(socket));
    return true;
  }

  // Waits until an attempt ends. If that one has failed, there is neither a socket nor an error.
  IoResult<Descriptor> awaitOne(Deadline deadline, const std::stop_token& stop) {
    if (const auto error = waitReady(waits_, deadline, stop).error) return {{}, error};
    const auto ended = std::ranges::find_if(waits_, [](auto& one) { return one.revents != 0; });
    const auto place = sockets_.begin() + (ended - waits_.begin());
    Descriptor socket = std::move(*place);
    sockets_.erase(place);
    waits_.erase(ended);

    int failure = 0;
    socklen_t size = sizeof failure;
    ::getsockopt(socket.fd(), SOL_SOCKET, SO_ERROR, &failure, &size);
    if (failure == 0) return {std::move(socket)};
    noteFailure({failure, std::system_category()});
    return {};
  }

 private:
  // That a server refuses says more than that this machine lacks IPv6.
  void noteFailure(std::error_code error) {
    if (!firstError_ || (isUnusable(firstError_) && !isUnusable(error))) firstError_ = error;
  }

  // These two run in parallel.
  std::vector<Descriptor> sockets_;
  std::vector<pollfd> waits_;
  std::error_code firstError_;
};

IoResult<Descriptor> connectToAny(const Addresses& addresses, Deadline deadline,
                                  const std::stop_token& stop) {
  Race race;
  for (auto next = addresses.begin();;) {
    for (bool hasBegun = false; !hasBegun && next != addresses.end(); ++next) {
      hasBegun = race.add(*next);
    }
    if (race.isEmpty()) return {{}, race.firstError()};
    const Deadline nextTurn = next == addresses.end() ? Deadline() : Deadline(kHeadStart);
    auto result = race.awaitOne(std::min(deadline.time(), nextTurn.time()), stop);
    const bool goesOn = result ? result.value.fd() < 0
                               : result.error == std::errc::timed_out && !deadline.hasPassed();
    if (!goesOn) return result;
  }
}

}  // namespace

IoResult<Descriptor> listen(std::string_view address, Deadline deadline,
                            const std::stop_token& stop) {
  return openFirstUsable(address, deadline, stop,
                         [](const SocketAddress& one) { return bindTo(one, SOCK_STREAM); });
}

IoResult<Descriptor> dial(std::string_view address, Deadline deadline,
                          const std::stop_token& stop) {
  auto [addresses, error] = resolve(address, deadline, stop);
  if (error) return {{}, error};
  if (addresses.size() == 1) return connectTo(addresses[0], SOCK_STREAM, deadline, stop);
  alternateFamilies(addresses);
  return connectToAny(addresses, deadline, stop);
}

IoResult<Descriptor> listenDatagrams(std::string_view address, Deadline deadline,
                                     const std::stop_token& stop) {
  return openFirstUsable(address, deadline, stop,
                         [](const SocketAddress& one) { return bindTo(one, SOCK_DGRAM); });
}

IoResult<Descriptor> dialDatagrams(std::string_view address, Deadline deadline,
                                   const std::stop_token& stop) {
  return openFirstUsable(address, deadline, stop, [&](const SocketAddress& one) {
    return connectTo(one, SOCK_DGRAM, deadline, stop);
  });
}

}  // namespace weft
