// What in a service's settings stands in the way of hosting it. docs/services.md lists the checks.
#pragma once

#include <string>
#include <vector>

#include "service/start_command.h"
#include "service/surroundings.h"
#include "service/unit_settings.h"

namespace weft::cli {

// One thing that `weft enable` reports before it writes anything.
struct Obstacle {
  enum class Kind {
    // The drop-in removes it.
    kLoosened,
    // The service can be hosted, but loses something. Only the operator can decide on the remedy.
    kWarning,
    // The service would fail or stay unhosted, so no drop-in is written.
    kFatal,
  };

  Kind kind = Kind::kFatal;
  // Printable, and starts with the setting's name.
  std::string text;
  // For kLoosened, the line that the drop-in gets. Otherwise what the operator can do.
  std::string remedy;
};

using Obstacles = std::vector<Obstacle>;

// What each check is given. `settings` leave out the drop-in of `weft enable`.
struct ServiceFacts {
  const UnitSettings& settings;
  const StartCommand& command;
  const Surroundings& surroundings;
};

// Whether the service can see Weft's files and the arbiter's socket, and execute the former.
void checkFileSystem(const ServiceFacts& service, Obstacles& obstacles);

// All checks, including the one above.
Obstacles findObstacles(const ServiceFacts& service);

// Whether the arbiter admits the services of this slice.
bool isWeftSlice(const std::string& slice);

}  // namespace weft::cli
