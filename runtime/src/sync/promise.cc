#include "weft/promise.h"

#include <future>

void weft::detail::throwBrokenPromise() {
  throw std::future_error(std::future_errc::broken_promise);
}
