#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "daemon/decide/rights.h"
#include "daemon/os/poller.h"
#include "daemon/os/spare_descriptors.h"
#include "daemon/serve/allocation_file.h"
#include "daemon/serve/allocation_store.h"

namespace weft::arbiter {

// Keeps one listening socket for each allocation's file, and one for the standing allocation. It
// learns of changes from inotify. The server owns it, and only the main thread calls it.
class Allocations {
 public:
  // Poller tokens from here up are the allocations'. This one is inotify's, and the others are
  // those of the listening sockets.
  static constexpr std::uint64_t kFirstToken = std::uint64_t{1} << 61;
  static std::uint64_t tokenOf(Account account) { return kFirstToken + account; }

  struct Options {
    std::string folder;
    // Each allocation's folder gets a copy of the files in this one.
    std::string containerFiles;
  };

  // How the server hears of a change. Only catchUp() and reload() call these.
  struct Observer {
    std::function<void()> rightsChanged;
    std::function<void(Account)> ended;
  };

  // One allocation that is being served.
  struct Entry {
    std::shared_ptr<AllocationTerms> terms;
    AllocationStore::Socket socket;
    // Whether its copies of the container's files have been checked since the last reload().
    bool hasFiles = false;
  };

  // Throws std::runtime_error if the folder cannot be used. There is no allocation before reload().
  Allocations(Options options, Poller& poller, SpareDescriptors& spares, Observer observer);
  Allocations(const Allocations&) = delete;
  Allocations& operator=(const Allocations&) = delete;
  // Removes the sockets. The folders stay, because containers have them mounted.
  ~Allocations();

  // Sets the rights of the standing allocation, and has every file and folder checked again. The
  // first call does that before it returns, and later ones leave it to catchUp().
  void reload(const Rights& standing);

  // Call this when the poller reports kFirstToken.
  void takeEvents(TimePoint now);
  // Brings at most one allocation up to date, so that grants need not wait for a hundred. Returns
  // when to call again.
  TimePoint catchUp(TimePoint now);

  // The allocation whose socket has this token. Null if it has ended.
  const Entry* find(std::uint64_t token) const;

 private:
  using Entries = std::map<Account, Entry>;

  void openStore();
  void schedule(const std::string& name, TimePoint time);
  void scheduleAll(TimePoint time);
  void review(const std::string& name, TimePoint now);
  void update(const std::string& name);
  std::optional<AllocationFile> read(const std::string& name) const;
  Entries::iterator named(const std::string& name);
  void begin(const std::string& name, const AllocationFile& file);
  void end(Entries::iterator entry);

  const Options options_;
  Poller& poller_;
  SpareDescriptors& spares_;
  const Observer observer_;
  std::optional<AllocationStore> store_;
  support::FileDescriptor inotify_;
  // Nothing before the first reload().
  std::optional<Rights> standing_;

  Entries entries_;
  Account nextAccount_ = kFirstAllocationAccount;
  // When to review each name, and the same in order of time.
  std::map<std::string, TimePoint> due_;
  std::set<std::pair<TimePoint, std::string>> queue_;
  // What was last logged about each name that is in trouble, so that it is logged once.
  std::map<std::string, std::string> problems_;
};

// Removes the sockets that a killed daemon has left, unless another daemon serves the folder.
void removeStaleAllocationSockets(const std::string& folder);

}  // namespace weft::arbiter
