#include "weft/net_error.h"

#include <string>

namespace weft {
namespace {

// The category of NetError. There is one object, which any thread may use.
class NetCategory final : public std::error_category {
 public:
  const char* name() const noexcept override { return "weft.net"; }

  std::string message(int value) const override {
    switch (static_cast<NetError>(value)) {
      case NetError::kBadAddress:
        return "the address is not HOST:PORT, [IPV6]:PORT or :PORT with a port from 0 to 65535, "
               "or a socket's path of up to 107 bytes";
      case NetError::kUnknownHost:
        return "no host has that name";
      case NetError::kLookupFailed:
        return "the name service gave no answer; try again, or check /etc/resolv.conf";
      case NetError::kEndOfStream:
        return "the peer has closed the stream";
      case NetError::kTruncated:
        return "the stream ended in the middle of a message";
      case NetError::kTooLong:
        return "a message is longer than the reader's limit";
    }
    return "unknown error " + std::to_string(value);
  }
};

}  // namespace

std::error_code make_error_code(NetError error) noexcept {
  // It is never destroyed, because a lookup may end while the process exits.
  alignas(NetCategory) static std::byte storage[sizeof(NetCategory)];
  static const NetCategory* const category = new (storage) NetCategory;
  return {static_cast<int>(error), *category};
}

}  // namespace weft
