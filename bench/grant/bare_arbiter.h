// The floor under a grant: its cpuset writes and its wake-ups, and nothing else. There is no
// socket, no epoll, no check and no allocator; requests are flags in shared memory.
#pragma once

#include <list>
#include <memory>
#include <optional>

#include "daemon/os/hierarchy.h"
#include "grant/shared.h"
#include "weft/arbiter/core_source.h"

namespace weft::bench {

// A stand-in for the arbiter that grants the last of `cpus` to one of two clients, of which client
// 0 has the better priority. The grant experiment owns it and calls it from its main thread; the
// processes that it forks call their own copies.
class BareArbiter {
 public:
  BareArbiter(const std::string& scope, const support::CpuList& cpus);
  ~BareArbiter();

  // These two are called in the process that they concern.
  std::unique_ptr<arbiter::CoreSource> connect(int client) const;
  void joinUnmanaged() const;

  // The µs that it takes to move `pid`, an unmanaged process of one thread, to a cpuset that has
  // just the core.
  double timeMove(pid_t pid) const;

 private:
  struct State;
  class Client;

  // Removed with its owner, which its tasks must not outlive.
  struct Group {
    Group(const arbiter::Hierarchy& within, std::string group, const std::string& cpus,
          bool threaded);
    Group(const Group&) = delete;
    Group& operator=(const Group&) = delete;
    ~Group();

    const arbiter::Hierarchy& hierarchy;
    std::string name;
  };

  [[noreturn]] void serve() const;
  std::string appGroup(int client) const { return base_ + "/app" + std::to_string(client); }

  arbiter::Hierarchy hierarchy_;
  const std::string base_;
  const support::CpuList reserved_;
  const int core_;
  const std::string allText_, reservedText_, coreText_;
  // Children first.
  std::list<Group> groups_;
  Shared<State> state_;
  std::optional<Fork> process_;
};

}  // namespace weft::bench
