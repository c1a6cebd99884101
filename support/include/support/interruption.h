// Turns Ctrl-C into an exception, so that destructors stop what a run has started.
#pragma once

#include <chrono>
#include <functional>

namespace weft::support {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Runs `body`. If SIGINT, SIGTERM, SIGHUP or SIGPIPE arrives meanwhile, the next call of a function
// below throws. Once `body` has unwound, the process ends by that same signal.
void runInterruptibly(const std::function<void()>& body);

void throwIfInterrupted();

// Both throw when interrupted.
void sleepFor(Clock::duration duration);
// False if `condition`, tried once per `period`, is still false after `timeout`.
bool waitUntil(const std::function<bool()>& condition, Clock::duration timeout,
               Clock::duration period = std::chrono::milliseconds(5));

}  // namespace weft::support
