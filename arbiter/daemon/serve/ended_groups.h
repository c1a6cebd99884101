#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <optional>

#include "daemon/serve/group.h"

namespace weft::arbiter {

// The last changed settings of groups that have lost all their members. A master that has never
// spoken to the arbiter may yet start another worker, with the original ones. The Roster owns it,
// and only the main thread calls it.
class EndedGroups {
 public:
  void add(const Credentials& starter, const Group::History& history) {
    auto& list = lists_[listOf(starter)];
    list.push_front({starter.account(), history});
    if (list.size() > (starter.allocation ? kMostPerAllocation : kMostOfAllUsers)) list.pop_back();
  }

  std::optional<Group::History> take(const Credentials& starter, std::uint64_t id) {
    auto& list = lists_[listOf(starter)];
    const auto found = std::ranges::find_if(list, [&](const Entry& entry) {
      return entry.account == starter.account() && entry.history.current.id == id;
    });
    if (found == list.end()) return std::nullopt;
    const Group::History history = found->history;
    list.erase(found);
    return history;
  }

  void forget(Account allocation) { lists_.erase(allocation); }

 private:
  // docs/arbiter.md states these limits.
  static constexpr std::size_t kMostOfAllUsers = 256;
  static constexpr std::size_t kMostPerAllocation = 32;

  struct Entry {
    Account account;
    Group::History history;
  };

  // The users share one list, and each allocation has its own, so it cannot displace the others.
  static Account listOf(const Credentials& starter) {
    return starter.allocation ? starter.account() : kRootAccount;
  }

  // The newest come first.
  std::map<Account, std::deque<Entry>> lists_;
};

}  // namespace weft::arbiter
