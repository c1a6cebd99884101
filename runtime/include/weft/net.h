// Sockets by name. An address is text in one of these forms:
//
//   "example.org:80"   a host name, which is looked up as getaddrinfo() does
//   "192.0.2.1:80"     an IPv4 address
//   "[2001:db8::1]:80" an IPv6 address, perhaps with a zone, as in "[fe80::1%eth0]:80"
//   ":80"              to listen on, every address of this machine; to dial, this machine
//   "/run/app.sock"    a Unix socket: any text with a slash, or "@name" for an abstract one
//
// The port is a number. Any thread may call these functions. They end at the deadline or the stop
// as a Descriptor's calls do, even while the name service is silent.
#pragma once

#include <stop_token>
#include <string_view>
#include <vector>

#include "weft/deadline.h"
#include "weft/detail/export.h"
#include "weft/io.h"
#include "weft/net_error.h"
#include "weft/socket_address.h"

namespace weft {

// All that `address` stands for, best first. There is at least one unless there is an error.
//
// Nothing is cached, but threads that ask for one name at the same time share a lookup. Up to 64
// names are looked up at once, and others wait their turn.
WEFT_API IoResult<std::vector<SocketAddress>> resolve(std::string_view address,
                                                      Deadline deadline = {},
                                                      const std::stop_token& stop = {});

// A listening stream socket. Port 0 stands for a free one, which localAddress() then tells. Of a
// name's addresses it takes the first that this machine has, and prefers IPv4.
//
// A TCP socket has SO_REUSEADDR, and its connections have TCP_NODELAY. A Unix socket's file must
// not exist, and is not removed afterwards.
WEFT_API IoResult<Descriptor> listen(std::string_view address, Deadline deadline = {},
                                     const std::stop_token& stop = {});

// A connected stream socket, with TCP_NODELAY if it is TCP.
//
// It tries a name's addresses in turn, alternating between IPv6 and IPv4. It starts on the next
// when one fails or has been silent for 250 ms, and keeps the first connection that is made. If all
// fail, the error is that of the first to fail, leaving aside those that this machine cannot reach.
WEFT_API IoResult<Descriptor> dial(std::string_view address, Deadline deadline = {},
                                   const std::stop_token& stop = {});

// A datagram socket that is bound as by listen(), for receiveFrom() and sendTo().
WEFT_API IoResult<Descriptor> listenDatagrams(std::string_view address, Deadline deadline = {},
                                              const std::stop_token& stop = {});

// A datagram socket that exchanges datagrams with one peer, one for each read() or write(). Of a
// name's addresses it takes the first that there is a route to, and prefers IPv4.
WEFT_API IoResult<Descriptor> dialDatagrams(std::string_view address, Deadline deadline = {},
                                            const std::stop_token& stop = {});

}  // namespace weft
