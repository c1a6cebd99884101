// The daemon's configuration file. docs/arbiter.md lists its keys.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/decide/broker.h"

namespace weft::arbiter {

// What a user may do at the arbiter's socket. Each allows what those before it do.
enum class Access {
  kNone,
  kStatus,
  // A rule applies that allows no core. The user's servers are listed, and can be changed.
  kServers,
  kCores,
};

// The contents of the file. The service and the server each keep a copy.
struct Config {
  // Empty for the lowest-numbered CPU.
  CpuList reservedCpus;
  // Where the file sets that, for an error that depends on the machine.
  unsigned reservedCpusLine = 0;
  Broker::Timeouts timeouts;
  bool steerInterrupts = false;
  std::map<uid_t, Rights> users;
  std::map<gid_t, Rights> groups;
  // Of the standing allocation.
  Rights containers = kDefaultRights;
  // Those who may read the status, whether or not they have a rule.
  std::set<uid_t> monitorUsers;
  std::set<gid_t> monitorGroups;

  // The allocation's rights, or else the user's own rule, or else the best of each right among the
  // groups' rules. Nothing if no rule applies or it allows no core.
  std::optional<Rights> rightsOf(const Credentials& credentials) const;
  // The same, with no cores in place of nothing.
  Rights limitsOf(const Credentials& credentials) const;
  Access accessOf(const Credentials& credentials) const;
};

// What holds without a file: rules for root and the group weft, and the status for the group
// weft-monitor. Either group may be missing.
Config defaultConfig();

// Both throw std::runtime_error with "name:line: cause".
Config parseConfig(std::string_view text, const std::string& name);
Config loadConfig(const std::string& path);

// A file that gives `config`, with every default spelled out but those of the monitor keys and
// of [containers], which an earlier release would not know.
std::string formatConfig(const Config& config);

}  // namespace weft::arbiter
