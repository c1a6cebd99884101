// NAPI busy polling, across a veth pair between two network namespaces of the test's own.

#include <fcntl.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <fstream>
#include <sstream>
#include <thread>
#include <tuple>

#include "helpers/conditions.h"
#include "support/child_process.h"
#include "test_runtime.h"
#include "test_sockets.h"

namespace weft::test {
namespace {

using support::FileDescriptor;

constexpr in_addr_t kServerAddress = 0x0a000001;

// A network namespace, which goes away with this object and the sockets that were made in it.
class Network {
 public:
  Network() {
    std::thread([this] {
      if (::unshare(CLONE_NEWNET) != 0) return;
      handle_ = FileDescriptor(::open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC));
    }).join();
  }

  bool exists() const { return static_cast<bool>(handle_); }
  std::string path() const {
    return "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(handle_.get());
  }

  void enter(const Body& body) const {
    std::thread([&] {
      ASSERT_EQ(::setns(handle_.get(), CLONE_NEWNET), 0);
      body();
    }).join();
  }

  void run(const std::vector<std::string>& command) const {
    enter([&] {
      support::ChildProcess child(command);
      EXPECT_EQ(child.wait(20s), 0) << child.errors();
    });
  }

  // A veth device receives through NAPI if it has GRO, and its peer has no TSO.
  void bringUp(const std::string& address) const {
    enter([] {
      const FileDescriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
      for (ethtool_value setting : {ethtool_value{ETHTOOL_SGRO, 1}, {ETHTOOL_STSO, 0}}) {
        ifreq request{};
        std::string_view("wire").copy(request.ifr_name, IFNAMSIZ);
        request.ifr_data = reinterpret_cast<char*>(&setting);
        EXPECT_EQ(::ioctl(socket.get(), SIOCETHTOOL, &request), 0);
      }
    });
    run({"ip", "address", "add", address, "dev", "wire"});
    run({"ip", "link", "set", "wire", "up"});
  }

  // How many packets have been received by busy polling, or -1 if the kernel does not say.
  long polledPackets() const {
    long count = -1;
    enter([&] {
      std::ifstream file("/proc/thread-self/net/netstat");
      for (std::string names, values; std::getline(file, names) && std::getline(file, values);) {
        std::istringstream nameWords(names);
        std::istringstream valueWords(values);
        for (std::string name, value; nameWords >> name && valueWords >> value;) {
          if (name == "BusyPollRxPackets") count = std::stol(value);
        }
      }
    });
    return count;
  }

 private:
  FileDescriptor handle_;
};

// Both back ends' busy polling came with Linux 6.9, and so did this call.
bool kernelCanBusyPoll() {
  const FileDescriptor set(::epoll_create1(EPOLL_CLOEXEC));
  std::uint64_t settings = 0;
  return ::ioctl(set.get(), _IOR(0x8A, 2, std::uint64_t), &settings) == 0;
}

// Whether to use io_uring, whether to read ahead, and whether the core is lent.
class BusyPolling : public testing::TestWithParam<std::tuple<bool, bool, bool>> {};
INSTANTIATE_TEST_SUITE_P(RingAndEpoll, BusyPolling,
                         testing::Combine(testing::Bool(), testing::Bool(), testing::Bool()));

TEST_P(BusyPolling, OnlyADedicatedCorePollsTheDevice) {
  const auto [ring, readsAhead, isLent] = GetParam();
  const Network inside;
  const Network outside;
  WEFT_REQUIRE(inside.exists() && outside.exists(), "making a network namespace needs root");
  inside.run({"ip", "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns",
              outside.path()});
  inside.bringUp("10.0.0.1/24");
  outside.bringUp("10.0.0.2/24");
  std::optional<Listener> listener;
  inside.enter([&] { listener.emplace(0, kServerAddress); });
  FileDescriptor client;
  outside.enter([&] { client = FileDescriptor(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)); });
  ASSERT_FALSE(HasFailure());
  ASSERT_EQ(::connect(client.get(), listener->name(), sizeof listener->address), 0);
  if (readsAhead) {
    ASSERT_FALSE(listener->socket.readAhead());
  }

  const TestRuntime runtime(1, {.lend = isLent, .ioUring = ring});
  WEFT_REQUIRE(usesIoUring() == ring, "io_uring is not allowed here");
  const ThreadId server = start([&] {
    Descriptor socket = listener->socket.accept().value;
    for (std::string text; !(text = readText(socket)).empty() && socket.write(bytesOf(text));) {
    }
  });
  const auto converse = [&] {
    for (char request = 0; request < 30; ++request) {
      char reply = -1;
      std::this_thread::sleep_for(100us);
      EXPECT_EQ(::send(client.get(), &request, 1, MSG_NOSIGNAL), 1);
      EXPECT_EQ(::recv(client.get(), &reply, 1, 0), 1);
      EXPECT_EQ(reply, request);
    }
    return inside.polledPackets();
  };
  if (isLent || !kernelCanBusyPoll()) {
    EXPECT_LE(converse(), 0);
  } else {
    EXPECT_TRUE(eventually([&] { return converse() >= 5; }));
    // It goes on after a quiet spell, and meanwhile the core still starts threads and ends sleeps.
    onUserThread([] { sleep(30ms); });
    const long before = inside.polledPackets();
    EXPECT_TRUE(eventually([&] { return converse() >= before + 5; }));
  }
  ::shutdown(client.get(), SHUT_WR);
  join(server);
}

}  // namespace
}  // namespace weft::test
