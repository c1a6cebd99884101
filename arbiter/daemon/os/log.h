// The log: one line for each event on standard error, marked with its level if systemd reads it.
#pragma once

#include <string_view>

namespace weft::arbiter {

// Text from a client or a file name must have been through support::printable().
void logError(std::string_view line);

// Clients can cause these, so past a burst of 200 only 10 a second are written.
void logWarning(std::string_view line);
void logInfo(std::string_view line);

}  // namespace weft::arbiter
