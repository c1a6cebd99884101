// systemd's settings about CPUs, read from the units' files, which takes no privilege and no bus.
#pragma once

#include <map>
#include <string>

#include "doctor/machine.h"

namespace weft::cli {

// A systemd unit, as read from its files.
struct Unit {
  // As last assigned; empty if never.
  std::string slice;
  std::string allowedCpus;
  bool delegatesCpuset = false;
};

// The system's units by name, with their own drop-ins applied.
std::map<std::string, Unit> readUnits(const Machine& machine);

}  // namespace weft::cli
