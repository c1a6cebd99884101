// The client of weft-arbiter. It works with or without the runtime.
#pragma once

#include <memory>
#include <string>

#include "weft/arbiter/core_source.h"
#include "weft/detail/export.h"

namespace weft::arbiter {

// Where the system service listens.
inline constexpr const char* kDefaultSocket = "/run/weft/arbiter.sock";

struct ClientOptions {
  std::string socket = kDefaultSocket;
  // An unused connection to `socket`, to take over instead of making one; -1 for none. The
  // process gets the rights of whoever connected, so a program that drops its privileges or forks
  // can have the connection made beforehand.
  int connection = -1;
};

// Registers this process with the arbiter, which moves its threads to the unmanaged cores.
// Throws std::runtime_error, with cause and remedy, if no arbiter answers or it refuses.
//
// If the arbiter goes away later, all cores count as lost and blockUntilCoreAvailable() sleeps on.
// A forked child must neither use nor destroy the result.
WEFT_API std::unique_ptr<CoreSource> connect(const ClientOptions& options = {});

}  // namespace weft::arbiter
