// The I/O functions of weft/c.h. They have a file of their own, so that a statically linked program
// that uses none of them needs neither getaddrinfo() nor liburing.

#include <cstring>
#include <string>
#include <vector>

#include "assembly/c_errors.h"
#include "os/stop_edges.h"
#include "weft/c.h"
#include "weft/net.h"
#include "weft/signal_set.h"

struct weft_stop_source {
  std::stop_source source;
  const std::stop_token token = source.get_token();
};

struct weft_signal_set {
  weft::SignalSet signals;
};

namespace {

using std::chrono::nanoseconds;
using weft::Descriptor;
using weft::IoResult;
using weft::NetError;
using weft::detail::fail;
using weft::detail::guarded;

const std::stop_token& tokenOf(const weft_stop_source* stop) {
  static const std::stop_token never;
  return stop != nullptr ? stop->token : never;
}

Descriptor& objectOf(weft_descriptor descriptor) {
  // Its calls fail with EBADF, and change nothing.
  static Descriptor none;
  return descriptor.opaque != nullptr ? *static_cast<Descriptor*>(descriptor.opaque) : none;
}

// Stores the Descriptor that `make()` returns.
template <typename Make>
int store(weft_descriptor* descriptor, Make make) {
  *descriptor = {};
  return guarded([&] {
    IoResult<Descriptor> made = make();
    if (made) descriptor->opaque = new Descriptor(std::move(made.value));
    return made.error.value();
  });
}

int open(decltype(&weft::dial) function, weft_descriptor* descriptor, const char* address,
         int64_t timeout, const weft_stop_source* stop) {
  const std::string_view text = address != nullptr ? address : "";
  return store(descriptor, [&] {
    IoResult<Descriptor> made = function(text, nanoseconds(timeout), tokenOf(stop));
    if (made) return made;
    const int number = made.error == NetError::kBadAddress     ? EINVAL
                       : made.error == NetError::kUnknownHost  ? ENXIO
                       : made.error == NetError::kLookupFailed ? EAGAIN
                                                               : made.error.value();
    fail(number, (std::string(text) + ": " + made.error.message()).c_str());
    made.error = {number, std::system_category()};
    return made;
  });
}

// Stores the count that `call()` returns.
template <typename Call>
int transfer(size_t* count, Call call) {
  if (count != nullptr) *count = 0;
  return guarded([&] {
    const IoResult<std::size_t> result = call();
    if (count != nullptr) *count = result.value;
    return result.error.value();
  });
}

std::span<std::byte> bytesOf(void* data, size_t size) {
  return {static_cast<std::byte*>(data), size};
}
std::span<const std::byte> bytesOf(const void* data, size_t size) {
  return {static_cast<const std::byte*>(data), size};
}

}  // namespace

weft_stop_source* weft_stop_source_create() try {
  return new weft_stop_source;
} catch (const std::bad_alloc&) {
  return nullptr;
}
void weft_stop_source_request_stop(weft_stop_source* stop) {
  weft::support::noteRelease(weft::detail::flagOf(tokenOf(stop)));
  // A thread that this wakes may destroy `stop` before this returns.
  std::stop_source(stop->source).request_stop();
}
void weft_stop_source_destroy(weft_stop_source* stop) { delete stop; }

int weft_adopt(weft_descriptor* descriptor, int fd) {
  return store(descriptor, [&] { return Descriptor::adopt(fd); });
}
int weft_fd(weft_descriptor descriptor) { return objectOf(descriptor).fd(); }
int weft_read_ahead(weft_descriptor descriptor) { return objectOf(descriptor).readAhead().value(); }
int weft_close(weft_descriptor descriptor) {
  const std::unique_ptr<Descriptor> object(static_cast<Descriptor*>(descriptor.opaque));
  return object ? object->close().value() : 0;
}

int weft_listen(weft_descriptor* listener, const char* address, int64_t timeout,
                const weft_stop_source* stop) {
  return open(weft::listen, listener, address, timeout, stop);
}
int weft_dial(weft_descriptor* connection, const char* address, int64_t timeout,
              const weft_stop_source* stop) {
  return open(weft::dial, connection, address, timeout, stop);
}
int weft_listen_datagrams(weft_descriptor* socket, const char* address, int64_t timeout,
                          const weft_stop_source* stop) {
  return open(weft::listenDatagrams, socket, address, timeout, stop);
}
int weft_dial_datagrams(weft_descriptor* socket, const char* address, int64_t timeout,
                        const weft_stop_source* stop) {
  return open(weft::dialDatagrams, socket, address, timeout, stop);
}

int weft_accept(weft_descriptor listener, weft_descriptor* connection, int64_t timeout,
                const weft_stop_source* stop) {
  return store(connection,
               [&] { return objectOf(listener).accept(nanoseconds(timeout), tokenOf(stop)); });
}

int weft_read(weft_descriptor descriptor, void* buffer, size_t size, size_t* count, int64_t timeout,
              const weft_stop_source* stop) {
  return transfer(count, [&] {
    return objectOf(descriptor).read(bytesOf(buffer, size), nanoseconds(timeout), tokenOf(stop));
  });
}

int weft_write(weft_descriptor descriptor, const void* data, size_t size, size_t* count,
               int64_t timeout, const weft_stop_source* stop) {
  return transfer(count, [&] {
    return objectOf(descriptor).write(bytesOf(data, size), nanoseconds(timeout), tokenOf(stop));
  });
}

int weft_write_parts(weft_descriptor descriptor, const iovec* parts, size_t partCount,
                     size_t* count, int64_t timeout, const weft_stop_source* stop) {
  return transfer(count, [&] {
    std::vector<weft::ConstBuffer> buffers;
    buffers.reserve(partCount);
    for (const iovec& part : std::span(parts, partCount)) {
      buffers.emplace_back(bytesOf(part.iov_base, part.iov_len));
    }
    return objectOf(descriptor).writeParts(buffers, nanoseconds(timeout), tokenOf(stop));
  });
}

int weft_receive_from(weft_descriptor socket, void* buffer, size_t size, size_t* count,
                      weft_socket_address* sender, int64_t timeout, const weft_stop_source* stop) {
  static_assert(sizeof sender->storage == sizeof(sockaddr_storage));
  return transfer(count, [&] {
    weft::SocketAddress address;
    const auto result = objectOf(socket).receiveFrom(bytesOf(buffer, size), address,
                                                     nanoseconds(timeout), tokenOf(stop));
    if (sender != nullptr) {
      std::memcpy(sender->storage, address.data(), sizeof sender->storage);
      sender->size = address.size();
    }
    return result;
  });
}

int weft_send_to(weft_descriptor socket, const void* data, size_t size,
                 const weft_socket_address* receiver, int64_t timeout,
                 const weft_stop_source* stop) {
  return transfer(nullptr, [&] {
    const weft::SocketAddress address(reinterpret_cast<const sockaddr*>(receiver->storage),
                                      receiver->size);
    return objectOf(socket).sendTo(bytesOf(data, size), address, nanoseconds(timeout),
                                   tokenOf(stop));
  });
}

int weft_wait_ready(pollfd* descriptors, size_t descriptorCount, int64_t timeout,
                    const weft_stop_source* stop) {
  return transfer(nullptr, [&] {
    return weft::waitReady({descriptors, descriptorCount}, nanoseconds(timeout), tokenOf(stop));
  });
}

int weft_signal_set_create(weft_signal_set** set, const int* signals, size_t signalCount) {
  *set = nullptr;
  return guarded(
      [&] {
        *set = new weft_signal_set{weft::SignalSet(std::span(signals, signalCount))};
        return 0;
      },
      EBUSY);
}

int weft_signal_set_wait(weft_signal_set* set, int* number, int64_t timeout,
                         const weft_stop_source* stop) {
  return guarded([&] {
    const auto result = set->signals.wait(nanoseconds(timeout), tokenOf(stop));
    if (number != nullptr) *number = result.value;
    return result.error.value();
  });
}

void weft_signal_set_destroy(weft_signal_set* set) { delete set; }
