#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>

namespace weft::host {

// A range of addresses in the process.
struct CodeRange {
  bool contains(const void* address) const {
    const auto number = reinterpret_cast<std::uintptr_t>(address);
    return number >= begin && number < end;
  }

  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
};

// What the host library does differently for one kind of server. The defaults are the generic
// profile, which suits nginx and any other program that waits in epoll_wait().
//
// A process has one profile. The main thread chooses it just before main(), and after that any
// thread may read it.
struct ServerProfile {
  // Whether the main thread is adopted when it waits in epoll_wait(), as the others are.
  bool adoptsMainThread = true;

  // Only the processes that the program forks are hosted. This is for a master that waits in
  // epoll_wait() but serves no clients, and so must not get the cores that are meant for those.
  bool hostsOnlyChildren = false;

  // Start the runtime when the server creates its first thread, and not at the first epoll_wait().
  // This is for a server that has become a daemon by then and opens its sockets only later, while
  // its workers already wait. A later start would race with those sockets for descriptor numbers.
  bool startsRuntimeWithFirstThread = false;

  // A worker that has to wait for a mutex which this code asks for leaves its core to the other
  // workers meanwhile. The code must not hold a spin lock, a raw futex or the like at that point:
  // another worker that wanted such a lock would keep the core from the first for good.
  CodeRange yieldsForMutexesIn;

  // A worker that keeps a core for longer than this may be waiting for one that is queued behind
  // it.
  std::chrono::milliseconds longestTurn{20};

  // Renumber the descriptors of event loops, as worker/descriptors.h describes. The server must
  // keep no table of such descriptors by number, and must make them before its clients have used
  // up the limit.
  bool renumbersDescriptors = false;

  // Hold writes unless told not to. This is for a server whose own test suite passes with that.
  bool holdsWrites = false;

  // See interpose/crash_reports.cc.
  bool testsMemoryInCrashes = false;

  // The arguments for main(), with the program's name first and a null pointer after the last.
  std::span<char*> arguments;
};

// Returns the most cores that the arbiter allows the process, if that is known. It may take time.
using AllowedCores = std::optional<int> (*)();

// Chooses the profile for the program with these arguments, and prepares the process for it.
const ServerProfile& chooseProfile(std::span<char*> arguments, AllowedCores allowedCores);

// The chosen profile. Before the choice, it is the generic one.
const ServerProfile& profile();

}  // namespace weft::host
