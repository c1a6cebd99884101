// Scenes in which a child, another thread or a signal's handler uses a socket that has bytes held,
// and in which the worker that holds them never waits again.
#include <sys/wait.h>

#include "holding.h"

namespace weft::differential {
namespace {

// The child must not send its copy of the held bytes, and its close must leave the parent's socket
// as it was.
void addChildren(Scenes& scenes) {
  constexpr std::size_t kSize = 70;
  for (const bool sharesMemory : {false, true}) {
    const auto play = [=](Stage& stage, Accepted& accepted) {
      Connection& connection = accepted.connection;
      const auto beChild = [&] {
        const bool hasWritten = connection.write(kSize, plainWrite()) == kSize;
        ::_exit(hasWritten && ::close(connection.fd()) == 0 ? 0 : 1);
      };
      withBytesHeld(stage, stage.first, connection, [&] {
        // NOLINTNEXTLINE(bugprone-unsafe-functions)
        const pid_t child = sharesMemory ? ::vfork() : ::fork();
        if (child == 0) beChild();
        int status = -1;
        ::waitpid(child, &status, 0);
        noteResult("the child's status", status);
        if (!sharesMemory) connection.countWritten(kSize);
      });
      stage.second.run([&] {
        connection.writeLittle();
        connection.close();
      });
      connection.noteDelivery(/*ends=*/true);
    };
    addForBothDomains(scenes, sharesMemory ? "child/vfork" : "child/fork", play);
  }
}

// The bytes are a worker's, and the thread that forks is another.
void forkInOtherThread(Stage& stage, Accepted& accepted) {
  Connection& connection = accepted.connection;
  whileWorkerSpins(stage, connection, [&] {
    const pid_t child = ::fork();
    if (child == 0) ::_exit(static_cast<int>(connection.write(9, plainWrite())));
    int status = -1;
    ::waitpid(child, &status, 0);
    connection.countWritten(WEXITSTATUS(status));
  });
  connection.noteDelivery();
}

void endWorker(Stage& stage, Accepted& accepted) {
  Worker brief("brief");
  withBytesHeld(stage, brief, accepted.connection, [&] { brief.leaveAfterTurn(); });
  brief.join();
  noteFact("the kernel has the bytes", accepted.connection.isAllWithKernel());
  accepted.connection.noteDelivery();
}

// Has a handler of SIGUSR1 call a function. A scene owns it, and there is one at a time.
class Handler {
 public:
  explicit Handler(Worker::Turn action) : action_(std::move(action)) {
    active_ = this;
    before_ = std::signal(SIGUSR1, [](int) {
      const int error = errno;
      active_.load()->action_();
      errno = error;
      ++active_.load()->count_;
    });
  }
  Handler(const Handler&) = delete;
  Handler& operator=(const Handler&) = delete;
  ~Handler() { std::signal(SIGUSR1, before_); }

  // Returns once it has run on the worker's thread.
  void interrupt(const Worker& worker) const {
    const int before = count_;
    ::pthread_kill(worker.thread(), SIGUSR1);
    await("a signal's handler", [&] { return count_ > before; });
  }

 private:
  static inline std::atomic<Handler*> active_ = nullptr;
  const Worker::Turn action_;
  sighandler_t before_ = SIG_DFL;
  std::atomic<int> count_ = 0;
};

// Another thread, or a signal's handler on the worker's own, uses the socket.
void addIntruders(Scenes& scenes) {
  const auto add = [&](const std::string& name, bool ends, void (*act)(Connection&)) {
    addForBothDomains(scenes, "thread/" + name, [=](Stage& stage, Accepted& accepted) {
      whileWorkerSpins(stage, accepted.connection, [&] { act(accepted.connection); });
      accepted.connection.noteDelivery(ends);
    });
    addForBothDomains(scenes, "handler/" + name, [=](Stage& stage, Accepted& accepted) {
      const Handler handler([&] { act(accepted.connection); });
      whileWorkerSpins(stage, accepted.connection, [&] { handler.interrupt(stage.first); });
      accepted.connection.noteDelivery(ends);
    });
  };
  add("write", false, [](Connection& it) { it.writeLittle(); });
  add("close", true, [](Connection& it) { it.close(); });
  add("shutdown", true, [](Connection& it) { ::shutdown(it.fd(), SHUT_WR); });
}

// The director calls `intrude` at some moment in a turn that does nothing but write.
void race(Stage& stage, Connection& connection, const Worker::Turn& intrude) {
  std::atomic<bool> isOver = false;
  const auto keepWriting = [&] {
    while (!isOver) connection.write(1);
  };
  withBytesHeld(stage, stage.first, connection, keepWriting, [&] {
    intrude();
    isOver = true;
  });
}

// Nothing is held for a socket once a second thread has written to it, so each race needs another.
void raceWithThread(Stage& stage, Accepted& accepted) {
  for (int round = 0; round < 10; ++round) {
    Connection connection(accepted.listener, stage.random());
    connection.accept();
    race(stage, connection, [&] {
      for (int count = 0; count < 20; ++count)
        connection.write(5, plainWrite(), Connection::kAside);
    });
    connection.noteDelivery();
  }
}

void raceWithHandler(Stage& stage, Accepted& accepted) {
  const Handler handler([&] { accepted.connection.write(5, plainWrite(), Connection::kAside); });
  for (int round = 0; round < 10; ++round) {
    race(stage, accepted.connection, [&] { handler.interrupt(stage.first); });
  }
  accepted.connection.noteDelivery();
}

// Only the passing of time can send these bytes.
void spinUntilDelivered(Stage& stage, Accepted& accepted) {
  whileWorkerSpins(stage, accepted.connection, [&] { accepted.connection.noteDelivery(); });
}

}  // namespace

void addHeldThreads(Scenes& scenes) {
  addChildren(scenes);
  addIntruders(scenes);
  addForBothDomains(scenes, "thread/fork", forkInOtherThread);
  addForBothDomains(scenes, "thread/race", raceWithThread);
  addForBothDomains(scenes, "handler/race", raceWithHandler);
  addForBothDomains(scenes, "worker ends", endWorker);
  addForBothDomains(scenes, "worker spins", spinUntilDelivered);
}

}  // namespace weft::differential
