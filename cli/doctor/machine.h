// All that `weft doctor` knows of a machine. A test makes one up.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "reading.h"
#include "support/folder.h"

namespace weft::cli {

// The machine as the checks see it.
struct Machine {
  // Goes before every path. Empty for this machine.
  std::string root;

  // Of the process that asks.
  uid_t uid = 0;
  // Where the group weft stands with that process.
  enum class Membership { kNoSuchGroup, kOutside, kAtNextLogin, kMember };
  Membership membership = Membership::kNoSuchGroup;
  // The errno of setting up an io_uring, or 0.
  int ioUringError = 0;

  // Empty if the user wants no arbiter.
  std::string socket;
  bool socketWasNamed = false;
  // The errno of asking for write access to the socket, or 0.
  int socketError = 0;
  Reading arbiter;

  // What `program --version` prints when it is run with `node` as its root folder, or nothing if
  // it cannot be run.
  std::function<std::optional<std::string>(const std::string& node, const std::string& program)>
      askForVersion;

  // In the arbiter's pod, what goes before a path of the Kubernetes node. Elsewhere it is empty.
  std::string node() const;
  // A file's text without white space at its ends. Nothing if it cannot be read.
  std::optional<std::string> read(const std::string& path) const;
  bool has(const std::string& path) const;
  // The names in a folder, sorted.
  std::vector<std::string> list(const std::string& path,
                                support::Entries wanted = support::Entries::kAll) const;
};

// Changes nothing.
Machine probeThisMachine(const std::string& socket, bool socketWasNamed);

}  // namespace weft::cli
