// The parts of held writes that need no runtime, on real sockets. tests/differential has the whole.

#include "host/writes/outbox.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <random>
#include <string>
#include <thread>

#include "host/writes/second_core.h"
#include "support/file_descriptor.h"

namespace weft::host {
namespace {

using namespace std::chrono_literals;
using support::FileDescriptor;

// A client, and the non-blocking socket that a server has accepted from it.
struct Connection {
  explicit Connection(int domain = AF_INET) {
    const FileDescriptor listener(::socket(domain, SOCK_STREAM, 0));
    // The kernel chooses the port, or the abstract name.
    sockaddr_in address{.sin_family = static_cast<sa_family_t>(domain),
                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* const name = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = domain == AF_UNIX ? sizeof(sa_family_t) : sizeof address;
    EXPECT_EQ(::bind(listener.get(), name, size), 0);
    ::listen(listener.get(), 1);
    size = sizeof address;
    ::getsockname(listener.get(), name, &size);
    client = FileDescriptor(::socket(domain, SOCK_STREAM, 0));
    EXPECT_EQ(::connect(client.get(), name, size), 0);
    server = FileDescriptor(::accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK));
    setOption(IPPROTO_TCP, TCP_NODELAY, 1);
    ClientSocket::noteAccepted(server.get());
  }

  ClientSocket& socket() const { return *ClientSocket::find(server.get()); }

  void setOption(int level, int name, int value) const {
    ::setsockopt(server.get(), level, name, &value, sizeof value);
  }

  bool hold(Outbox& outbox, std::string text) const {
    const iovec part{text.data(), text.size()};
    return socket().reserveRoom(server.get(), text.size(), socket().holder == nullptr) &&
           outbox.hold(socket(), server.get(), {&part, 1}, text.size());
  }

  // Less than `size` if the stream ends first.
  std::string receive(std::size_t size) const {
    std::string text(size, 0);
    text.resize(std::max(::recv(client.get(), text.data(), size, MSG_WAITALL), 0L));
    return text;
  }

  FileDescriptor client;
  FileDescriptor server;
};

TEST(Outbox, JoinsInterleavedWritesAndSendsNothingBeforeItIsAsked) {
  Outbox& outbox = *Outbox::borrow();
  const Connection first;
  const Connection second(AF_UNIX);
  for (const char* text : {"a", "bb", "ccc"}) {
    ASSERT_TRUE(first.hold(outbox, text));
    ASSERT_TRUE(second.hold(outbox, std::string(text) + "!"));
  }
  char byte = 0;
  EXPECT_EQ(::recv(second.client.get(), &byte, 1, MSG_DONTWAIT), -1);
  outbox.send(kNoCore);
  EXPECT_TRUE(outbox.isEmpty());
  EXPECT_EQ(first.receive(6), "abbccc");
  EXPECT_EQ(second.receive(9), "a!bb!ccc!");
}

TEST(Outbox, RefusesASocketThatBlocksIsRetiredOrIsInAnotherOutbox) {
  Outbox& outbox = *Outbox::borrow();
  Outbox& other = *Outbox::borrow();
  const Connection connection;
  ::fcntl(connection.server.get(), F_SETFL, 0);
  EXPECT_FALSE(connection.hold(outbox, "x"));
  ::fcntl(connection.server.get(), F_SETFL, O_NONBLOCK);
  connection.socket().checkAgain();
  EXPECT_TRUE(connection.hold(other, "x"));
  EXPECT_FALSE(connection.hold(outbox, "x"));
  other.send(kNoCore);
  connection.socket().retire();
  EXPECT_FALSE(connection.hold(outbox, "x"));
  EXPECT_TRUE(outbox.isEmpty());
}

TEST(Outbox, KeepsEachStreamInOrderWhileAnotherThreadSends) {
  Outbox& outbox = *Outbox::borrow();
  const std::array<Connection, 5> connections;
  std::array<std::string, 5> written;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  {
    const std::jthread sender([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) outbox.send(kNoCore);
    });
    for (int write = 0; write < 5000; ++write) {
      const std::size_t index = random() % connections.size();
      const std::string text = std::to_string(write) + " ";
      while (!connections[index].hold(outbox, text)) outbox.send(kNoCore);
      written[index] += text;
    }
  }
  outbox.send(kNoCore);
  for (std::size_t index = 0; index < connections.size(); ++index) {
    EXPECT_EQ(connections[index].receive(written[index].size()), written[index]);
  }
}

TEST(Outbox, HoldsNoMoreThanTheKernelTakesFromAClientThatDoesNotRead) {
  Outbox& outbox = *Outbox::borrow();
  for (const int domain : {AF_INET, AF_UNIX}) {
    for (const std::size_t size : {1, 700, 4097, 16384}) {
      for (const int mostUnsent : {0, 60'000}) {
        const Connection connection(domain);
        connection.setOption(SOL_SOCKET, SO_SNDBUF, 40'000);
        connection.setOption(IPPROTO_TCP, TCP_NOTSENT_LOWAT, mostUnsent);
        std::size_t held = 0;
        // TCP takes single bytes for very long, so those stop early.
        for (int writes = 0; writes < 3000 && connection.hold(outbox, std::string(size, 'x'));
             ++writes, held += size) {
          outbox.send(kNoCore);
        }
        ASSERT_FALSE(Outbox::isKernelShortOfMemory()) << domain << " " << size;
        EXPECT_GT(held, 0U);
        EXPECT_LT(held, 1'000'000U);
        EXPECT_EQ(connection.receive(held).size(), held);
      }
    }
  }
}

// Takes away room that has been reserved, as a kernel that is short of memory does. Returns the
// number of bytes that are now in the socket.
std::size_t fillBehindItsBack(const Connection& connection) {
  const std::string filler(1000, '.');
  std::size_t filled = 0;
  while (::write(connection.server.get(), filler.data(), filler.size()) > 0)
    filled += filler.size();
  return filled;
}

TEST(Outbox, BytesThatTheKernelRefusesArriveOnceItTakesThem) {
  Outbox& outbox = *Outbox::borrow();
  const Connection connection(AF_UNIX);
  ASSERT_TRUE(connection.hold(outbox, "reply"));
  const std::size_t filled = fillBehindItsBack(connection);
  const std::jthread sender([&] { outbox.send(kNoCore); });
  while (!Outbox::isKernelShortOfMemory()) std::this_thread::yield();
  EXPECT_EQ(connection.receive(filled + 5).substr(filled), "reply");
}

TEST(Outbox, BytesThatItNeverTakesEndTheConnectionWithAnError) {
  Outbox& outbox = *Outbox::borrow();
  const Connection stuck(AF_UNIX);
  const Connection healthy;
  ASSERT_TRUE(stuck.hold(outbox, "reply"));
  ASSERT_TRUE(healthy.hold(outbox, "reply"));
  const std::size_t filled = fillBehindItsBack(stuck);
  outbox.send(kNoCore);
  EXPECT_EQ(healthy.receive(5), "reply");
  EXPECT_EQ(stuck.receive(filled + 5).size(), filled);
  EXPECT_EQ(stuck.socket().takeLateError(), ECONNRESET);
  EXPECT_EQ(stuck.socket().takeLateError(), 0);
}

// The answer after a second of this load, in percent of a CPU.
bool earnsAfter(SecondCoreRule& rule, int busy, int sending) {
  bool isEarned = false;
  for (int tick = 0; tick < 200; ++tick) isEarned = rule.update(5ms, busy * 50us, sending * 50us);
  return isEarned;
}

TEST(SecondCoreRule, FollowsTheLoadWithAGapBetweenAskingAndGivingBack) {
  SecondCoreRule rule;
  EXPECT_FALSE(earnsAfter(rule, 80, 40));
  EXPECT_TRUE(earnsAfter(rule, 100, 50));
  EXPECT_TRUE(earnsAfter(rule, 80, 40));
  EXPECT_FALSE(earnsAfter(rule, 60, 30));
}

TEST(SecondCoreRule, NeitherComputingNorABurstEarnsACore) {
  SecondCoreRule rule;
  EXPECT_FALSE(earnsAfter(rule, 100, 5));
  for (int tick = 0; tick < 200; ++tick) {
    const bool isBurst = tick % 20 < 4;
    EXPECT_FALSE(rule.update(5ms, isBurst ? 5ms : 0ms, isBurst ? 3ms : 0ms));
  }
}

}  // namespace
}  // namespace weft::host
