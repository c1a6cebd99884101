// NAPI busy polling for a hosted server. This program is one, with a dedicated core and one worker,
// and its client is at the other end of a veth pair.

#include <netinet/in.h>
#include <sys/socket.h>

#include "event_loop.h"
#include "helpers/conditions.h"
#include "helpers/network.h"

namespace weft::test {
namespace {

using support::FileDescriptor;

// These come after those of event_loop.h, and still before the host library reads them.
const bool kHasDedicatedCore = [] {
  ::setenv("WEFT_MAX_CORES", "1", 1);
  ::setenv("WEFT_MIN_CORES", "1", 1);
  return true;
}();

FileDescriptor socketIn(const Network& network) {
  FileDescriptor socket;
  network.enter([&] { socket = FileDescriptor(::socket(AF_INET, SOCK_STREAM, 0)); });
  return socket;
}

TEST(HostedBusyPolling, ADedicatedCorePollsTheDeviceOfItsWorkersSockets) {
  const Network inside;
  const Network outside;
  WEFT_REQUIRE(inside.exists() && outside.exists(), "making a network namespace needs root");
  inside.wireTo(outside);
  const FileDescriptor listener = socketIn(inside);
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(7777), .sin_addr = {htonl(0x0a000001)}};
  const auto* const name = reinterpret_cast<const sockaddr*>(&address);
  ASSERT_EQ(::bind(listener.get(), name, sizeof address), 0);
  ASSERT_EQ(::listen(listener.get(), 1), 0);
  const FileDescriptor client = socketIn(outside);
  ASSERT_EQ(::connect(client.get(), name, sizeof address), 0);

  std::jthread worker = startWorker([&] {
    const FileDescriptor server(::accept(listener.get(), nullptr, nullptr));
    const Loop loop;
    epoll_event event{.events = EPOLLIN};
    ::epoll_ctl(loop.epoll.get(), EPOLL_CTL_ADD, server.get(), &event);
    for (char byte = 0; ::epoll_wait(loop.epoll.get(), &event, 1, -1) == 1 &&
                        ::read(server.get(), &byte, 1) == 1;) {
      EXPECT_EQ(::write(server.get(), &byte, 1), 1);
    }
  });
  const auto converse = [&] {
    for (char request = 0; request < 30; ++request) {
      char reply = -1;
      std::this_thread::sleep_for(std::chrono::microseconds(100));
      EXPECT_EQ(::send(client.get(), &request, 1, MSG_NOSIGNAL), 1);
      EXPECT_EQ(::recv(client.get(), &reply, 1, 0), 1);
      EXPECT_EQ(reply, request);
    }
    return inside.polledPackets();
  };
  if (kernelCanBusyPoll()) {
    EXPECT_TRUE(eventually([&] { return converse() >= 5; }));
  } else {
    EXPECT_LE(converse(), 0);
  }
  // Connecting to no address resets the connection. That reaches the runtime's epoll set too, which
  // must not take it for a thread's event.
  const sockaddr nowhere{.sa_family = AF_UNSPEC};
  EXPECT_EQ(::connect(client.get(), &nowhere, sizeof nowhere), 0);
}

}  // namespace
}  // namespace weft::test
