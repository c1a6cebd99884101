// systemd's settings that concern Weft, read from the units' files, which takes no privilege and no
// bus.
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
  // Its ExecStart= as written, leaving out Weft's drop-ins.
  std::string command;
  // The ExecStart= that the last of Weft's drop-ins was made from, and that drop-in's path.
  std::string copiedCommand;
  std::string copiedIn;
};

// The system's units by name, with their own drop-ins and those of their templates applied.
std::map<std::string, Unit> readUnits(const Machine& machine);

}  // namespace weft::cli
