#pragma once

#include <system_error>

namespace weft::detail {

// The oldest error in the calling kernel thread's OpenSSL error queue, which it then empties. The
// caller must not have waited or yielded since the call that failed.
std::error_code takeTlsError();

}  // namespace weft::detail
