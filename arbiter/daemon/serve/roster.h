#pragma once

#include <sys/socket.h>

#include <map>
#include <utility>
#include <vector>

#include "control/hosting_packets.h"
#include "daemon/os/poller.h"
#include "daemon/serve/ended_groups.h"
#include "daemon/serve/group.h"
#include "daemon/serve/user_shares.h"

namespace weft::arbiter {

// Keeps a Member for every process that has sent a note, opened a link or said hello, and a Group
// for every server under `weft run`. It reads the links, and lists the processes for the status.
// The server owns it, and only the main thread calls it.
//
// Below, `peer` is whoever made a connection, and `sender` the process that sent its message.
// Whoever asks through an allocation's socket sees and changes only that allocation's processes.
class Roster {
 public:
  // Poller tokens from here up are the roster's.
  static constexpr std::uint64_t kFirstToken = std::uint64_t{1} << 62;

  // `lookFirst` is for receive().
  Roster(Poller& poller, const Config& config, const Broker& broker, Isolation& isolation,
         UserShares& shares, bool lookFirst);

  // Takes `socket`, which is in the poller, and answers its first report. If it refuses, it throws
  // std::runtime_error and leaves the socket.
  void openLink(support::FileDescriptor& socket, const Credentials& peer, const ucred& sender,
                const ServerReport& report, TimePoint now);
  void takeNote(const Credentials& peer, const ucred& sender, const ServerNote& note);
  // Returns the number of the group. Throws std::runtime_error with cause and remedy.
  std::uint64_t change(const SettingsChange& change, const Credentials& asker);

  // Call this at a hello, while the process is still in its own unit. These two throw
  // std::runtime_error if it has ended, or is in touch through another socket.
  void expect(const Process& process, const Credentials& peer, Account payer);
  // The roster points to the application until unregistered().
  void registered(Application& app, const Credentials& peer, Account payer);
  void unregistered(Application& app);
  // Closes the links of an allocation that has ended. Its applications must be unregistered.
  void forgetAllocation(Account account);

  // Takes one report, or forgets a process that has ended. It charges the user for that work.
  void handle(std::uint64_t token, TimePoint now);

  // catchUp() sends the orders that a new configuration, or a change of the machine, calls for.
  void configChanged() { orderedForCores_.reset(); }
  // It also resumes the links that have waited long enough, and looks for changes of CPU quotas.
  // Returns when to call again.
  TimePoint catchUp(TimePoint now);

  // Those that hold or may take cores come first, since a reply may lack room for the last. The
  // broker must have settled.
  std::vector<AppStatus> list(const Credentials& asker, TimePoint now);

 private:
  using GroupKey = std::pair<Account, std::uint64_t>;

  Member* find(pid_t pid);
  Member& enter(pid_t pid, std::optional<uid_t> user, const Credentials& peer, Account payer);
  Member& enterSender(const Credentials& peer, const ucred& sender);
  void makeRoomFor(Account payer);
  void checkRoomForLink(const GroupKey& key, Account payer, pid_t pid) const;
  void forget(Member& member);
  Group& groupFor(const Credentials& starter, const ServerGroup& reported);
  void hear(Member& member, const ServerReport& report);
  void leaveGroup(Member& member);
  void readLink(Member& member, UserShares::Charge& charge, TimePoint now);
  void pauseIfOverShare(Member& member, Account payer, TimePoint now);
  void closeLink(Member& member);
  void checkNextQuota(TimePoint now);
  void readProcesses(std::vector<Member*> members);

  Poller& poller_;
  const Config& config_;
  const Broker& broker_;
  Isolation& isolation_;
  UserShares& shares_;
  const bool lookFirst_;
  // When this arbiter started, as in TaskId.
  const std::uint64_t startTime_;

  std::map<pid_t, Member> members_;
  // The members whose links wait for their user's share.
  std::map<pid_t, TimePoint> pausedUntil_;
  std::map<GroupKey, Group> groups_;
  EndedGroups ended_;
  // For members and groups alike.
  std::uint64_t nextNumber_ = 1;
  // The grantable cores that all orders are up to date with.
  std::optional<int> orderedForCores_;
  // The member whose quota was checked last, and when the next one's turn comes.
  pid_t quotaCheckedOf_ = 0;
  TimePoint quotaDueAt_ = kNever;
};

}  // namespace weft::arbiter
