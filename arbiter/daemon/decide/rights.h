// Who a client is, and what it may have.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "arbiter/control.h"

namespace weft::arbiter {

// Whose cores and limits a process counts against: a user, by its uid, or an allocation, by a
// number above all uids. So only root on the main socket is kRootAccount.
using Account = std::uint64_t;
inline constexpr Account kRootAccount = 0;
inline constexpr Account kFirstAllocationAccount = Account{1} << 32;

// What a user or an allocation may ask for.
struct Rights {
  // A request for a better (lower) priority is served at this one.
  int bestPriority = 0;
  // Over all of the account's processes.
  int maxCores = std::numeric_limits<int>::max();

  bool operator==(const Rights&) const = default;
};

// Priority 0 is left to root, unless a rule says otherwise.
inline constexpr Rights kDefaultRights{.bestPriority = 1};

// The allocation that exists without a file, and has its rights from the configuration.
inline constexpr const char* kStandingAllocation = "containers";

// What holds for every process that comes through one allocation's socket. Allocations keeps it up
// to date.
struct AllocationTerms {
  // No other allocation ever has it, not even a later one of the same name.
  Account account = 0;
  std::string name;
  Rights rights;
  PodLabels labels;
};

// Who made a connection, according to the kernel, and through which socket.
struct Credentials {
  // Whose cores it gets.
  Account account() const { return allocation ? allocation->account : uid; }

  uid_t uid = 0;
  // Primary and supplementary.
  std::vector<gid_t> groups;
  // Null for the main socket. Otherwise this gives the rights, and the user and groups give none.
  std::shared_ptr<const AllocationTerms> allocation;
};

// As in "user 7", for a message.
inline std::string describe(const Credentials& credentials) {
  const std::string user = "user " + std::to_string(credentials.uid);
  return credentials.allocation ? user + " of the allocation '" + credentials.allocation->name + "'"
                                : user;
}

}  // namespace weft::arbiter
