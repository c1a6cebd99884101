// What the scenes about held writes share: a way to act at a moment when bytes are held.
#pragma once

#include "connection.h"
#include "props.h"
#include "scene.h"

namespace weft::differential {

// A listener, and a connection to it that the director or one of the workers has accepted. A scene
// owns it.
struct Accepted {
  Accepted(Stage& stage, int domain, support::FileDescriptor peer = {})
      : listener(domain), connection(listener, stage.random(), std::move(peer)) {
    if (stage.choose(2) == 0) {
      connection.accept();
    } else {
      stage.all[stage.choose(stage.all.size())]->run([&] { connection.accept(); });
    }
  }

  const Listener listener;
  Connection connection;
};

// Two more connections for a turn to write to. The host library uses io_uring only for a batch of
// several sockets, and what befalls one of those must not harm the others. A scene owns them.
class Bystanders {
 public:
  Bystanders() {
    for (Connection& connection : connections_) connection.accept();
  }

  void write() {
    for (Connection& connection : connections_) connection.writeLittle();
  }
  // Waits for the bytes, and makes a note only if they are wrong.
  void check() {
    for (Connection& connection : connections_) {
      connection.receiveAll();
      if (!connection.isDelivered()) noteFact("a bystander got its bytes", false);
    }
  }

 private:
  const Listener listener_{AF_UNIX};
  std::array<Connection, 2> connections_{Connection(listener_, 1), Connection(listener_, 2)};
};

// Adds a scene once for TCP and once for Unix sockets.
inline void addForBothDomains(Scenes& scenes, const std::string& name,
                              const std::function<void(Stage&, Accepted&)>& play) {
  for (const int domain : {AF_INET, AF_UNIX}) {
    scenes.push_back({"held/" + name + (domain == AF_INET ? "/tcp" : "/unix"), [=](Stage& stage) {
                        Accepted accepted(stage, domain);
                        play(stage, accepted);
                      }});
  }
}

// Has `worker` write a little and then call `next` in the same turn, while the director calls
// `meanwhile`. The peer has read all earlier bytes by then. If the run expects holding, a turn
// whose bytes reach the kernel at once ends there, and another is tried.
inline void withBytesHeld(
    const Stage& stage, Worker& worker, Connection& connection, const Worker::Turn& next,
    const Worker::Turn& meanwhile = [] {}) {
  Bystanders bystanders;
  await("a write that is held", [&] {
    connection.receiveAll();
    std::atomic<bool> isHeld = false;
    worker.start([&] {
      bystanders.write();
      connection.writeLittle();
      if (stage.expectsHolding && connection.isAllWithKernel()) return;
      isHeld = true;
      next();
    });
    await("a small write", [&] { return isHeld || !worker.isInTurn(); });
    if (isHeld) meanwhile();
    worker.finish();
    bystanders.check();
    return isHeld.load();
  });
}

// The director calls `act` while the first worker has bytes held and makes no call at all.
inline void whileWorkerSpins(const Stage& stage, Connection& connection, const Worker::Turn& act) {
  std::atomic<bool> hasActed = false;
  withBytesHeld(
      stage, stage.first, connection, [&] { spinUntil(hasActed); },
      [&] {
        act();
        hasActed = true;
      });
}

}  // namespace weft::differential
