// Opening TCP sockets. An address is "PORT", on loopback, or "IPV4:PORT". These calls block, so
// they are made before the runtime starts, and throw with the cause and the remedy.
#pragma once

#include <string>

namespace store {

// Port 0 picks a free one.
int listenOn(const std::string& address);
int portOf(int listener);

// Connects to a backup, and becomes its primary.
int claimBackup(const std::string& address);

}  // namespace store
