// What `weft enable` and `weft disable` ask of systemd.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "service/unit_settings.h"

struct sd_bus;

namespace weft::cli {

// A service, as systemd has loaded it.
struct LoadedService {
  // Its real name, if it was asked for by an alias.
  std::string name;
  // systemd's LoadState, such as "loaded", "not-found" or "masked".
  std::string loadState;
  bool isTransient = false;
  // Whether its files have changed since systemd read them.
  bool isOutdated = false;
  // The main file and then the drop-ins, in the order in which they apply. Empty unless it loaded.
  std::vector<UnitFile> files;
};

// A connection to the system's service manager. A command owns it, and calls it from its one
// thread. Every failure is thrown with its cause and remedy.
class ServiceManager {
 public:
  ServiceManager();

  // `name` may be that of a template.
  LoadedService load(const std::string& name) const;
  // As `systemctl daemon-reload`. It restarts nothing.
  void reload() const;

 private:
  std::unique_ptr<sd_bus, sd_bus* (*)(sd_bus*)> bus_;
};

}  // namespace weft::cli
