#include "testbed/gateway_parts.h"

#include <algorithm>
#include <stdexcept>

#include "load/protocol.h"
#include "testbed/loopback.h"

namespace weft::testbed {

void storeGatewayParts(int port, const Workload& workload) {
  // So few at a time that the replies fit in the socket's buffer while the requests are sent.
  constexpr std::uint32_t kKeysAtATime = 500;
  for (std::uint32_t first = 0; first < workload.keys; first += kKeysAtATime) {
    std::string requests;
    std::string replies;
    for (std::uint32_t key = first; key < std::min(first + kKeysAtATime, workload.keys); ++key) {
      const KeyOperation operation{.key = key, .size = workload.sizeOf(key)};
      for (std::uint32_t part = 0; part < kGatewayParts; ++part) {
        requests += "set " + keyOf(operation) + ":" + std::to_string(part) + " 0 0 " +
                    std::to_string(operation.size.valueBytes) + "\r\n";
        appendGatewayPart(operation, part, requests);
        requests += "\r\n";
        replies += "STORED\r\n";
      }
    }
    if (askUntilClosed(port, requests + "quit\r\n") != replies) {
      throw std::runtime_error("memcached did not store the gateway's values");
    }
  }
}

}  // namespace weft::testbed
