#pragma once

#include <system_error>
#include <type_traits>

#include "weft/detail/export.h"

namespace weft {

// The failures of networking that have no errno value. Compare a std::error_code with one directly.
enum class NetError {
  // The text is in none of the forms that net.h lists.
  kBadAddress = 1,
  // The name has no address.
  kUnknownHost,
  // The name service did not say whether it has one. A later try may succeed.
  kLookupFailed,
  // The stream ended where a message would have begun, which is how a peer normally leaves.
  kEndOfStream,
  // The stream ended within a message.
  kTruncated,
  // A message is longer than the BufferedReader's limit.
  kTooLong,
};

WEFT_API std::error_code make_error_code(NetError error) noexcept;

}  // namespace weft

template <>
struct std::is_error_code_enum<weft::NetError> : std::true_type {};
