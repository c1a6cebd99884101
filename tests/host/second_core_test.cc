// Replies on a second core. This program is a hosted server with one worker, which streams numbers
// to its clients for as long as the test wants it busy.

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <vector>

#include "event_loop.h"
#include "helpers/conditions.h"
#include "support/cpu_list.h"

namespace weft::test {
namespace {

using support::FileDescriptor;

const std::filesystem::path kStatusFile =
    std::filesystem::temp_directory_path() / ("weft-second-core-" + std::to_string(::getpid()));

// These come after those of event_loop.h, and still before the host library reads them.
const bool kMayHaveTwoCores = [] {
  ::setenv("WEFT_MODE", "lend", 1);
  ::setenv("WEFT_MAX_CORES", "2", 1);
  ::setenv("WEFT_HOLD_WRITES", "always", 1);
  ::setenv("WEFT_HOST_STATUS_FILE", kStatusFile.c_str(), 1);
  return true;
}();

int heldCores() {
  std::ifstream file(kStatusFile);
  int cores = -1;
  file.ignore(sizeof "cores=" - 1) >> cores;
  return cores;
}

// Both ends of a connection, and how many bytes each has seen.
struct Stream {
  FileDescriptor client;
  FileDescriptor server;
  std::size_t written = 0;
  std::size_t read = 0;

  void write() {
    std::array<std::uint8_t, 40> bytes;
    std::iota(bytes.begin(), bytes.end(), static_cast<std::uint8_t>(written));
    written += std::max(::write(server.get(), bytes.data(), bytes.size()), 0L);
  }

  // Returns whether there was anything to read.
  bool check(int flags) {
    std::array<std::uint8_t, 1 << 14> bytes;
    const long count = ::recv(client.get(), bytes.data(), bytes.size(), flags);
    int wrong = 0;
    for (long index = 0; index < count; ++index) {
      wrong += bytes[index] != static_cast<std::uint8_t>(read++) ? 1 : 0;
    }
    EXPECT_EQ(wrong, 0);
    return count > 0;
  }
};

std::vector<Stream> connectStreams(int count) {
  const FileDescriptor listener(::socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  EXPECT_EQ(::bind(listener.get(), name, size), 0);
  ::listen(listener.get(), 1);
  ::getsockname(listener.get(), name, &size);
  std::vector<Stream> streams(count);
  for (Stream& stream : streams) {
    stream.client = FileDescriptor(::socket(AF_INET, SOCK_STREAM, 0));
    EXPECT_EQ(::connect(stream.client.get(), name, size), 0);
    stream.server = FileDescriptor(::accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK));
  }
  return streams;
}

TEST(SecondCore, ComesAndGoesWithTheLoadAndKeepsEachStreamInOrder) {
  WEFT_REQUIRE(support::getAffinity().size() >= 2, "it needs two CPUs");
  std::vector<Stream> streams = connectStreams(32);
  // Only a pass with several events is handed off. These are always writable.
  const Loop loop;
  for (const Stream& stream : streams) {
    epoll_event event{.events = EPOLLOUT};
    ::epoll_ctl(loop.epoll.get(), EPOLL_CTL_ADD, stream.client.get(), &event);
  }
  Loop idle;
  std::atomic<bool> isBusy = false;
  std::atomic<bool> isOver = false;
  std::atomic<int> passes = 0;

  const std::jthread reader([&] {
    while (!isOver) {
      for (Stream& stream : streams) stream.check(MSG_DONTWAIT);
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    for (Stream& stream : streams) {
      while (stream.check(0)) continue;
      EXPECT_EQ(stream.read, stream.written);
    }
  });
  std::jthread worker = startWorker([&] {
    for (; !isOver; ++passes) {
      std::array<epoll_event, 8> events;
      if (!isBusy) idle.peek(5);
      ::epoll_wait(loop.epoll.get(), events.data(), events.size(), 0);
      for (Stream& stream : streams) stream.write();
    }
    for (Stream& stream : streams) stream.server = {};
  });

  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(eventually([&] { return heldCores() == 0 || heldCores() == 1; }));
    isBusy = true;
    EXPECT_TRUE(eventually([&] { return heldCores() == 2; }));
    EXPECT_TRUE(eventually([&, before = passes.load()] { return passes > before + 1000; }));
    isBusy = false;
  }
  EXPECT_TRUE(eventually([&] { return heldCores() < 2; }));
  isOver = true;
  worker.join();
  EXPECT_TRUE(eventually([&] { return heldCores() == 0; }));
  std::filesystem::remove(kStatusFile);
}

}  // namespace
}  // namespace weft::test
