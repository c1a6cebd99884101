#pragma once

#include <vector>

#include "daemon/serve/config.h"
#include "daemon/serve/member.h"

namespace weft::arbiter {

// The processes that descend from one `weft run`. It keeps their settings, holds them to one budget
// of cores, and gives each its orders. The Roster owns it for as long as it has members, and only
// the main thread calls it.
class Group {
 public:
  // What the arbiter knows of a group's settings. It outlasts the group's last member.
  struct History {
    // As this arbiter first heard of them.
    ServerSettings original;
    ServerGroup current;
    // Whether change() has run in this arbiter.
    bool isSetHere = false;
  };

  // `number` stands for the group in the status. The id would let a reader join the group.
  Group(std::uint64_t number, Credentials starter, const History& history, const Config& config,
        const Broker& broker);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;

  std::uint64_t number() const { return number_; }
  // Of its first process's connection.
  const Credentials& starter() const { return starter_; }
  const ServerGroup& current() const { return history_.current; }
  const History& history() const { return history_; }
  // In order of arrival.
  const std::vector<Member*>& members() const { return members_; }
  int links() const;

  // Follow any of these three with update().
  void add(Member& member);
  void remove(Member& member);
  // Takes over the settings that a process has from an earlier arbiter, if they are newer than the
  // group's. Returns whether it did.
  bool inherit(const ServerGroup& reported);

  // Makes a change that `asker` has sent. Throws std::runtime_error if it is not allowed.
  void change(const SettingsChange& change, const Credentials& asker);

  // Spreads the minimum, tells the broker the maximum, and sends the orders that are due.
  void update();

  // True for a process that has only started those that serve, as a shell or nginx's master has.
  bool isLauncher(const Member& member) const;

 private:
  int allowedCores(const Member& member) const;

  const std::uint64_t number_;
  const Credentials starter_;
  const Config& config_;
  const Broker& broker_;
  History history_;
  std::vector<Member*> members_;
  // The Member::number of its first process.
  std::uint64_t founder_ = 0;
};

}  // namespace weft::arbiter
