#pragma once

#include <optional>
#include <stdexcept>
#include <string>

#include "arbiter/control.h"

namespace weft::cli {

// One look at an arbiter, by a command that goes on when there is none.
struct Reading {
  std::optional<arbiter::Status> status;
  // If there is no status: the cause and the remedy, in one printable line.
  std::string error;
};

// The default is well below the 10 s after which Prometheus gives up on a scrape.
inline Reading takeReading(const std::string& socket,
                           std::chrono::seconds patience = std::chrono::seconds(2)) {
  try {
    return {.status = arbiter::queryStatus(socket, patience)};
  } catch (const std::runtime_error& error) {
    return {.error = error.what()};
  }
}

}  // namespace weft::cli
