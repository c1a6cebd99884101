// Scenes in which writes fail: the peer reads slowly or has gone, or the call itself is wrong.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/uio.h>

#include <climits>

#include "catcher.h"
#include "holding.h"

namespace weft::differential {
namespace {

using support::FileDescriptor;

void setOption(int fd, int level, int name, int value) {
  require(::setsockopt(fd, level, name, &value, sizeof value) == 0, "setsockopt");
}

// How a scene fills a socket: with writes of up to `longest` bytes, so many in each turn.
struct Filling {
  const char* name;
  std::size_t longest;
  int writesPerTurn;
  // For SO_SNDBUF, or zero to leave the size to the kernel.
  int sendBuffer;
};

// The kernel charges a buffer for each write as well as for each byte.
constexpr std::array<Filling, 5> kFillings{{{"long writes", Connection::kLongestHeld, 8, 0},
                                            {"one turn", 3000, INT_MAX, 50'000},
                                            {"short writes", 4000, 1, 30'000},
                                            {"mixed writes", 40'000, 3, 50'000},
                                            {"least buffer", 6000, 4, 1}}};

// Writes until that fails. The kernel must take each turn's bytes although the peer reads nothing.
void fill(Stage& stage, Connection& connection, const Filling& filling) {
  std::minstd_rand random(stage.random());
  int error = 0;
  for (std::size_t total = 0; error == 0 && total < 100'000'000;) {
    stage.first.run([&] {
      for (int count = 0; count < filling.writesPerTurn && error == 0; ++count) {
        const long result = connection.write(1 + random() % filling.longest);
        if (result < 0) error = errno;
        total += std::max(result, 0L);
        if (total >= 100'000'000) break;
      }
    });
    await("the kernel to take what was written", [&] { return connection.isAllWithKernel(); });
  }
  noteError("a write to the full socket", error);
}

// The server waits for room as an edge-triggered one does, fills the socket again, and closes it.
void serveSlowReader(Stage& stage, Connection& connection, const Filling& filling) {
  const FileDescriptor epoll(::epoll_create1(EPOLL_CLOEXEC));
  epoll_event event{.events = EPOLLOUT | EPOLLET};
  ::epoll_ctl(epoll.get(), EPOLL_CTL_ADD, connection.fd(), &event);
  const auto hasRoom = [&] { return ::epoll_pwait(epoll.get(), &event, 1, 0, nullptr) == 1; };
  hasRoom();
  fill(stage, connection, filling);
  await("EPOLLOUT", [&] {
    connection.receive(20'000);
    return hasRoom();
  });
  fill(stage, connection, filling);
  connection.receive(20'000);
  stage.second.run([&] {
    connection.write(100);
    connection.close();
  });
  connection.noteDelivery(/*ends=*/true);
}

void addSlowReaders(Scenes& scenes) {
  for (const Filling& filling : kFillings) {
    const auto play = [&](Stage& stage, Accepted& accepted) {
      Connection& connection = accepted.connection;
      withBytesHeld(stage, stage.first, connection, [&] {
        if (filling.sendBuffer == 0) return;
        setOption(connection.fd(), SOL_SOCKET, SO_SNDBUF, filling.sendBuffer);
      });
      serveSlowReader(stage, connection, filling);
    };
    addForBothDomains(scenes, std::string("slow/") + filling.name, play);
  }
  // Some 300 single bytes fill a Unix socket.
  scenes.push_back({"held/slow/single bytes/unix", [](Stage& stage) {
                      Accepted accepted(stage, AF_UNIX);
                      withBytesHeld(stage, stage.first, accepted.connection, [] {});
                      fill(stage, accepted.connection, {.longest = 1, .writesPerTurn = 1});
                      accepted.connection.noteDelivery();
                    }});
  // With this option, TCP refuses bytes for which its buffer has room.
  for (const bool isInherited : {false, true}) {
    const auto play = [=](Stage& stage) {
      const Listener listener(AF_INET);
      if (isInherited) setOption(listener.socket.get(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, 1000);
      Connection connection(listener, stage.random());
      connection.accept();
      if (!isInherited) setOption(connection.fd(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, 1000);
      serveSlowReader(stage, connection, {.longest = 12'000, .writesPerTurn = 2});
    };
    scenes.push_back(
        {std::string("held/slow/") + (isInherited ? "inherited " : "") + "low-water mark", play});
  }
}

// Makes one write in a turn, and returns its error once the worker has waited again.
int errorOfWrite(Stage& stage, Connection& connection, const Writer& writer) {
  int error = 0;
  Bystanders bystanders;
  stage.first.run([&] {
    bystanders.write();
    error = connection.write(10, writer) < 0 ? errno : 0;
  });
  stage.first.run([] {});
  bystanders.check();
  return error;
}

// Notes the next two errors and their signals. On stock the very next write fails. One that is held
// succeeds instead, and leaves its error to the write after it.
void noteErrorsOfWrites(Stage& stage, Connection& connection) {
  const NamedWriter& writer = plainWriters()[stage.choose(plainWriters().size())];
  const Catcher catcher(SIGPIPE);
  int error = errorOfWrite(stage, connection, writer.write);
  if (error == 0 && stage.expectsHolding) {
    if (catcher.count() != 0) noteFact("a write that succeeded raised SIGPIPE", true);
    error = errorOfWrite(stage, connection, writer.write);
  }
  noteError(writer.name, error);
  noteResult("signals", catcher.count());
  noteError("and again", errorOfWrite(stage, connection, writer.write));
  noteResult("signals", catcher.count());
  catcher.noteLast();
}

void awaitHangUp(const Connection& connection) {
  await("the hang-up", [&] { return connection.hasEvent(POLLHUP); });
}

// The peer leaves with bytes unread, which the kernel has.
void resetPeer(Stage& stage, Connection& connection) {
  withBytesHeld(stage, stage.first, connection, [] {});
  await("the kernel to take what was written", [&] { return connection.isAllWithKernel(); });
  connection.closePeer(/*resets=*/true);
  awaitHangUp(connection);
}

void writeAfterReset(Stage& stage, Accepted& accepted) {
  resetPeer(stage, accepted.connection);
  noteErrorsOfWrites(stage, accepted.connection);
}

// TCP learns that its peer has closed only from the answer to a further write.
void writeAfterClose(Stage& stage, Accepted& accepted) {
  Connection& connection = accepted.connection;
  withBytesHeld(stage, stage.first, connection, [] {});
  connection.noteDelivery();
  connection.closePeer(/*resets=*/false);
  if (accepted.listener.domain == AF_INET) {
    await("the peer's FIN", [&] { return connection.hasEvent(POLLRDHUP); });
    noteError("the first write", errorOfWrite(stage, connection, plainWrite()));
  }
  awaitHangUp(connection);
  noteErrorsOfWrites(stage, connection);
}

void writeAfterShutdown(Stage& stage, Accepted& accepted) {
  Connection& connection = accepted.connection;
  withBytesHeld(stage, stage.first, connection, [&] { ::shutdown(connection.fd(), SHUT_WR); });
  connection.noteDelivery(/*ends=*/true);
  noteErrorsOfWrites(stage, connection);
}

void writeToDeafPeer(Stage& stage) {
  Accepted accepted(stage, AF_UNIX);
  withBytesHeld(stage, stage.first, accepted.connection, [] {});
  accepted.connection.noteDelivery();
  accepted.connection.stopPeerReading();
  noteErrorsOfWrites(stage, accepted.connection);
}

// TCP reports a reset only once. If the send of held bytes has used that report up, the next call
// must make it, or the server would take the reset for an orderly end.
void addReportsOfReset(Scenes& scenes) {
  const auto add = [&](const std::string& name, int (*errorOf)(Connection&)) {
    const auto play = [=](Stage& stage) {
      Accepted accepted(stage, AF_INET);
      Connection& connection = accepted.connection;
      resetPeer(stage, connection);
      const Catcher catcher(SIGPIPE);
      int error = errorOfWrite(stage, connection, plainWrite());
      if (error == 0) stage.second.run([&] { error = errorOf(connection); });
      noteError("the first error", error);
      noteResult("signals", catcher.count());
    };
    scenes.push_back({"held/gone/reported by " + name, play});
  };
  add("read", [](Connection& it) {
    char byte = 0;
    return ::read(it.fd(), &byte, 1) < 0 ? errno : 0;
  });
  add("recv", [](Connection& it) {
    char byte = 0;
    return ::recv(it.fd(), &byte, 1, 0) < 0 ? errno : 0;
  });
  add("SO_ERROR", [](Connection& it) {
    int error = 0;
    socklen_t size = sizeof error;
    ::getsockopt(it.fd(), SOL_SOCKET, SO_ERROR, &error, &size);
    return error;
  });
  add("a large write",
      [](Connection& it) { return it.write(Connection::kLongestHeld + 1) < 0 ? errno : 0; });
  add("sendfile",
      [](Connection& it) { return it.write(10, otherWriters().front().write) < 0 ? errno : 0; });
}

// The bytes that were held for a peer that has gone raise no signal, and their error does not pass
// to the next socket with that number.
void closeAfterReset(Stage& stage, Accepted& accepted) {
  Connection& connection = accepted.connection;
  Connection next(accepted.listener, stage.random());
  const Catcher catcher(SIGPIPE);
  const bool waitsFirst = stage.choose(2) == 0;
  const auto replace = [&] {
    noteResult("close", ::close(connection.release()));
    next.accept();
    next.writeLittle();
  };
  withBytesHeld(stage, stage.first, connection, [&] {
    connection.closePeer(/*resets=*/true);
    if (!waitsFirst) replace();
  });
  if (waitsFirst) stage.first.run(replace);
  next.noteDelivery();
  noteResult("signals", catcher.count());
}

// The kernel refuses these, so none may be reported as written.
void makeWrongCalls(Stage& stage, Accepted& accepted) {
  Connection& connection = accepted.connection;
  char byte = 0;
  std::vector<iovec> parts(IOV_MAX + 1, {&byte, 1});
  const auto attempt = [&](const char* name, const std::function<long(int fd)>& call) {
    withBytesHeld(stage, stage.first, connection, [&] { noteResult(name, call(connection.fd())); });
  };
  attempt("too many parts", [&](int fd) { return ::writev(fd, parts.data(), IOV_MAX + 1); });
  attempt("a message with too many parts", [&](int fd) {
    const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    return ::sendmsg(fd, &message, 0);
  });
  attempt("lengths that overflow", [&](int fd) {
    const std::array<iovec, 2> huge{{{&byte, SIZE_MAX}, {&byte, 2}}};
    return ::writev(fd, huge.data(), huge.size());
  });
  if (accepted.listener.domain == AF_UNIX) {
    attempt("an address", [&](int fd) {
      return ::sendto(fd, &byte, 1, 0,
                      reinterpret_cast<const sockaddr*>(&accepted.listener.address),
                      accepted.listener.addressSize);
    });
  }
  connection.noteDelivery();
}

}  // namespace

void addHeldFailures(Scenes& scenes) {
  addSlowReaders(scenes);
  addReportsOfReset(scenes);
  addForBothDomains(scenes, "gone/reset", writeAfterReset);
  addForBothDomains(scenes, "gone/closed", writeAfterClose);
  addForBothDomains(scenes, "gone/shut down", writeAfterShutdown);
  addForBothDomains(scenes, "gone/number reused", closeAfterReset);
  scenes.push_back({"held/gone/not reading/unix", writeToDeafPeer});
  addForBothDomains(scenes, "wrong calls", makeWrongCalls);
}

}  // namespace weft::differential
