// What a service needs beyond single reads and writes, on io_uring and on epoll.

#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "c_api_cases.h"
#include "helpers/conditions.h"
#include "test_runtime.h"
#include "test_sockets.h"

namespace {

// The state of the getaddrinfo() below.
struct {
  std::atomic<int> calls{0};
  std::atomic<bool> isSilent{false};
} nameService;

}  // namespace

// This takes the place of the C library's, so that no lookup leaves the machine. That one is asked
// only for localhost and for numeric addresses.
extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints,
                           addrinfo** result) {
  const auto real = reinterpret_cast<decltype(&getaddrinfo)>(::dlsym(RTLD_NEXT, "getaddrinfo"));
  ++nameService.calls;
  const std::string_view host = name;
  if (host == "localhost") return real(name, service, hints, result);
  if (host.starts_with("slow")) {
    while (nameService.isSilent) ::usleep(1000);
    return real("127.0.0.1", service, hints, result);
  }
  if (host != "three.test") return host == "failing.test" ? EAI_AGAIN : EAI_NONAME;
  // The C library frees each entry of a list by itself, so lists can be joined.
  for (const char* address : {"127.0.0.5", "127.0.0.2", "127.0.0.3"}) {
    if (const int error = real(address, service, hints, result)) return error;
    result = &(*result)->ai_next;
  }
  return 0;
}

namespace weft::test {
namespace {

// Requests a stop once the caller has had time to begin its wait.
class LateStop {
 public:
  ~LateStop() { join(thread_); }
  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  ThreadId thread_ = start([this] {
    sleep(kUntilParked);
    source_.request_stop();
  });
};

// Whether to use io_uring.
class Network : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    WEFT_REQUIRE(usesIoUring() == GetParam(), "io_uring is not allowed here");
  }

  TestRuntime runtime_{2, {.ioUring = GetParam()}};
};

#ifdef WEFT_EMULATED
INSTANTIATE_TEST_SUITE_P(Epoll, Network, testing::Values(false));
#else
INSTANTIATE_TEST_SUITE_P(RingAndEpoll, Network, testing::Bool());
#endif

// ---- Descriptors that something else owns ----

TEST_P(Network, ThreadsWaitForABlockingDescriptorAndLeaveItAsItWas) {
  int ends[2];
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  const auto writer = start([&] {
    sleep(kUntilParked);
    EXPECT_EQ(::write(ends[1], "x", 1), 1);
  });
  onThreads(3, 1, [&](int) {
    pollfd wanted{ends[0], POLLIN, 0};
    EXPECT_EQ(waitReady({&wanted, 1}).value, 1U);
    EXPECT_EQ(wanted.revents, POLLIN);
  });
  join(writer);
  EXPECT_EQ(::fcntl(ends[0], F_GETFL) & O_NONBLOCK, 0);
  for (const int end : ends) ::close(end);
}

TEST_P(Network, AWaitForSeveralDescriptorsNamesTheReadyOnes) {
  onUserThread([] {
    Pair quiet = makePipe();
    Pair busy = Listener().connectedPair();
    const Descriptor file = Descriptor::adopt(::open("/dev/null", O_RDONLY)).value;
    std::array<pollfd, 5> wanted{{{quiet.first.fd(), POLLIN, 0},
                                  {-1, POLLIN, 0},
                                  {file.fd(), POLLPRI, 0},
                                  {busy.first.fd(), POLLPRI, 0},
                                  {busy.first.fd(), POLLRDHUP, 0}}};
    EXPECT_EQ(waitReady(wanted, 1ms).error, std::errc::timed_out);
    EXPECT_EQ(waitReady(wanted, {}, LateStop().token()).error, std::errc::operation_canceled);
    EXPECT_EQ(waitReady({}, 1ms).error, std::errc::timed_out);

    const auto sender = start([&] {
      sleep(kUntilParked);
      EXPECT_EQ(::send(busy.second.fd(), "!", 1, MSG_OOB), 1);
    });
    EXPECT_EQ(waitReady(wanted).value, 1U);
    EXPECT_EQ(wanted[3].revents, POLLPRI);
    join(sender);
  });
}

// Linux lets only 500 nested epoll sets lead to one file.
TEST_P(Network, AnyNumberOfWaitsForSeveralDescriptorsMayShareOne) {
  onUserThread([] {
    const Pair quiet = makePipe();
    Pair common = makePipe();
    WaitGroup begun(600);
    TaskGroup waiters;
    for (int count = 0; count < 600; ++count) {
      waiters.spawn([&] {
        std::array<pollfd, 2> wanted{{{quiet.first.fd(), POLLIN}, {common.first.fd(), POLLIN}}};
        begun.done();
        EXPECT_EQ(waitReady(wanted).value, 1U);
      });
    }
    begun.wait();
    sleep(kUntilParked);
    EXPECT_TRUE(common.second.write(bytesOf("!")));
  });
}

TEST_P(Network, AWaitForRoomDoesNotDisturbTheDescriptorsOwner) {
  onUserThread([] {
    Pair pair = Listener().connectedPair();
    std::vector<std::byte> block(1 << 16);
    std::size_t unread = 0;
    pollfd wanted{pair.first.fd(), POLLOUT, 0};
    while (waitReady({&wanted, 1}, kUntilParked)) unread += pair.first.write(block, 0s).value;
    auto owner = async([&] { return readText(pair.first); });
    auto reader = async([&] {
      sleep(kUntilParked);
      while (unread != 0) unread -= pair.second.read(block).value;
    });
    EXPECT_EQ(waitReady({&wanted, 1}).value, 1U);
    reader.get();
    EXPECT_TRUE(pair.second.write(bytesOf("still heard")));
    EXPECT_EQ(owner.get(), "still heard");
  });
}

// ---- Writes ----

Pair makeUnixPair(int type = SOCK_STREAM) {
  int ends[2] = {-1, -1};
  EXPECT_EQ(::socketpair(AF_UNIX, type, 0, ends), 0);
  return {Descriptor::adopt(ends[0]).value, Descriptor::adopt(ends[1]).value};
}

// Its buffer is too small for a long write, but holds enough segments for prompt acknowledgements.
Pair makeTcpPair() {
  Pair pair = Listener().connectedPair();
  const int size = 100'000;
  ::setsockopt(pair.second.fd(), SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
  ::setsockopt(pair.second.fd(), IPPROTO_TCP, TCP_NODELAY, &size, sizeof size);
  return pair;
}

TEST_P(Network, TheMessagesOfThreadsThatShareADescriptorStayWhole) {
  // So many that a core also batches their short messages.
  static constexpr int kWriters = 12;
  static constexpr int kRounds = 4;
  const auto sizeOf = [](int writer) { return writer % 3 == 0 ? 100U : 250'000U; };
  const auto writeAll = [&](Descriptor& to) {
    onThreads(kWriters - 2, 2, [&](int writer) {
      const std::string text(sizeOf(writer), static_cast<char>('a' + writer));
      const std::string_view view = text;
      for (int round = 0; round < kRounds; ++round) {
        const auto result = round % 2 == 0
                                ? to.write(bytesOf(text))
                                : to.writeParts({view.substr(0, 7), view.substr(7)}, 60s);
        EXPECT_EQ(result.value, text.size());
      }
    });
  };
  const auto checkAll = [&](Descriptor& from) {
    BufferedReader reader(from, 1 << 20);
    int mixed = 0;
    for (int message = 0; message < kWriters * kRounds; ++message) {
      const char letter = reader.readExactly(1).orThrow("a message is missing")[0];
      const auto rest = reader.readExactly(sizeOf(letter - 'a') - 1).orThrow("one is cut short");
      mixed += rest.find_first_not_of(letter) != rest.npos ? 1 : 0;
    }
    EXPECT_EQ(mixed, 0);
  };
  for (Pair& pair : std::array{makePipe(), makeUnixPair(), makeTcpPair()}) {
    auto reader = async([&] { checkAll(pair.first); });
    writeAll(pair.second);
    EXPECT_FALSE(pair.second.close());
    reader.get();
  }
  Descriptor file = Descriptor::adopt(::memfd_create("messages", 0)).value;
  writeAll(file);
  ::lseek(file.fd(), 0, SEEK_SET);
  checkAll(file);
}

TEST_P(Network, ADeadlineOrAStopEndsTheWaitForATurnToWrite) {
  onUserThread([] {
    auto [from, to] = makeUnixPair();
    const std::string big(4 << 20, 'a');
    auto holder = async([&, &socket = to] { return socket.write(bytesOf(big)).value; });
    ASSERT_FALSE(from.waitReadable());
    const auto late = to.write(bytesOf("b"), 1ms);
    EXPECT_EQ(late.error, std::errc::timed_out);
    EXPECT_EQ(late.value, 0U);
    EXPECT_EQ(to.writeParts({big, "b"}, {}, LateStop().token()).error,
              std::errc::operation_canceled);

    auto patient = async([&socket = to] { return socket.write(bytesOf("c")).value; });
    EXPECT_TRUE(BufferedReader(from, big.size()).readUntil("c").value == big);
    EXPECT_EQ(holder.get() + patient.get(), big.size() + 1);

    // A writer that gives up passes the turn on.
    const std::size_t begun = to.write(bytesOf(big), 1ms).value;
    auto next = async([&socket = to] { return socket.write(bytesOf("d")).value; });
    EXPECT_EQ(BufferedReader(from, big.size()).readUntil("d").value.size(), begun);
    EXPECT_EQ(next.get(), 1U);
  });
}

TEST_P(Network, PartsArriveInOrderHoweverManyAndHoweverTheKernelCutsThem) {
  std::vector<std::string> texts;
  std::string whole;
  for (int index = 0; index < 3000; ++index) {
    const int size = index < 1100 ? 0 : index % 500 == 0 ? 100'001 : index % 7;
    whole += texts.emplace_back(size, static_cast<char>('a' + index % 26));
  }
  const std::vector<ConstBuffer> parts(texts.begin(), texts.end());
  for (Pair& pair : std::array{makePipe(), makeTcpPair()}) {
    auto writer = async([&] { return pair.second.writeParts(parts).value; });
    EXPECT_TRUE(BufferedReader(pair.first, 1 << 20).readExactly(whole.size()).value == whole);
    EXPECT_EQ(writer.get(), whole.size());
    EXPECT_TRUE(pair.second.writeParts({}));
  }
  Pair closed = makeUnixPair();
  EXPECT_FALSE(closed.first.close());
  EXPECT_EQ(closed.second.writeParts(parts).error, std::errc::broken_pipe);
  EXPECT_EQ(makeUnixPair(SOCK_DGRAM).first.writeParts(parts).error, std::errc::message_size);
}

// ---- Addresses, listening and dialling ----

std::string addressOf(const Descriptor& socket) { return socket.localAddress().value.toString(); }
std::string portOf(const Descriptor& socket) {
  return ":" + std::to_string(socket.localAddress().value.port());
}
std::string abstractName() { return "@weft-test-" + std::to_string(::getpid()); }
bool hasIpv6() { return static_cast<bool>(listen("[::1]:0")); }

TEST(Addresses, EachFormIsReadAndWrittenBack) {
  for (const std::string text :
       {"127.0.0.1:80", "[::1]:65535", "[fe80::1%7]:0", "/run/a:1", "./s", "@n"}) {
    const auto addresses = resolve(text).orThrow("cannot resolve");
    ASSERT_EQ(addresses.size(), 1U);
    EXPECT_EQ(addresses[0].toString(), text);
  }
  EXPECT_EQ(resolve("[fe80::1%lo]:1").value, resolve("[fe80::1%1]:1").value);
  EXPECT_EQ(resolve("localhost:81").value.at(0).port(), 81);
  EXPECT_EQ(SocketAddress().toString(), "");
}

TEST(Addresses, TextInNoKnownFormIsRefusedWithoutALookup) {
  const int before = nameService.calls;
  for (const std::string& text : std::initializer_list<std::string>{
           "", "80", "localhost", "localhost:", "localhost:http", "localhost:65536", "localhost:-1",
           "localhost:80 ", "::1:80", "[::1]", "[::1:80", "[localhost]:80", "[]:80", "[::1%]:80",
           "http://localhost:80", std::string("localhost\0x:80", 14),
           "/" + std::string(107, 'x')}) {
    EXPECT_EQ(resolve(text).error, NetError::kBadAddress) << text;
  }
  EXPECT_EQ(nameService.calls, before);
  EXPECT_EQ(listen("unknown.test:80").error, NetError::kUnknownHost);
  EXPECT_EQ(dial("failing.test:80").error, NetError::kLookupFailed);
}

TEST_P(Network, ADialReachesAListenerAtEachKindOfAddress) {
  std::vector<std::string> addresses{"127.0.0.1:0", "localhost:0", abstractName()};
  if (hasIpv6()) addresses.emplace_back("[::1]:0");
  onUserThread([&] {
    for (const std::string& address : addresses) {
      Descriptor listener = listen(address).orThrow("cannot listen");
      const bool isUnix = address.starts_with('@');
      EXPECT_EQ(listen(addressOf(listener)).error, std::errc::address_in_use);
      const std::string name =
          isUnix ? address : address.substr(0, address.size() - 2) + portOf(listener);
      Descriptor client = dial(name, 60s).orThrow("cannot dial");
      Descriptor server = listener.accept().value;
      EXPECT_EQ(server.peerAddress().value, client.localAddress().value);
      EXPECT_TRUE(client.writeParts({"hel", std::string("l"), bytesOf("o")}));
      EXPECT_EQ(readText(server), "hello");
      for (const Descriptor* end : {&client, &server}) {
        int isOn = 0;
        socklen_t size = sizeof isOn;
        ::getsockopt(end->fd(), IPPROTO_TCP, TCP_NODELAY, &isOn, &size);
        EXPECT_EQ(isOn != 0, !isUnix);
      }
      EXPECT_FALSE(listener.close());
      EXPECT_EQ(dial(name).error, std::errc::connection_refused);
    }
  });
}

// A listener whose queue is full, so that the kernel ignores further attempts to connect.
struct SilentListener {
  explicit SilentListener(const std::string& address) : socket(listen(address).orThrow("listen")) {
    ::listen(socket.fd(), 0);
    filler = dial(addressOf(socket)).value;
    EXPECT_FALSE(socket.waitReadable());
  }
  Descriptor socket;
  Descriptor filler;
};

TEST_P(Network, ADialGoesOnPastAddressesThatRefuseOrAreSilent) {
  onUserThread([] {
    const SilentListener silent("127.0.0.2:0");
    const std::string name = "three.test" + portOf(silent.socket);
    EXPECT_EQ(dial(addressOf(silent.socket), 2ms).error, std::errc::timed_out);
    EXPECT_EQ(dial(name, 10ms).error, std::errc::timed_out);
    EXPECT_EQ(dial(name, {}, LateStop().token()).error, std::errc::operation_canceled);

    const Descriptor third = listen("127.0.0.3" + portOf(silent.socket)).orThrow("listen");
    EXPECT_EQ(dial(name).value.peerAddress().value, third.localAddress().value);
  });
  const Descriptor elsewhere = listen("127.0.0.4:0").orThrow("listen");
  EXPECT_EQ(dial("three.test" + portOf(elsewhere)).error, std::errc::connection_refused);
}

TEST(NameLookup, ASilentNameServiceHoldsUpNoDeadlineNoStopNoOtherNameAndNoShutdown) {
  const int before = nameService.calls;
  nameService.isSilent = true;
  {
    const TestRuntime runtime(2, {.maxBlockingCalls = 1});
    onThreads(100, 2, [](int) { EXPECT_EQ(dial("slow.test:1", 5ms).error, std::errc::timed_out); });
    onUserThread([] {
      EXPECT_EQ(dial("slow.test:1", {}, LateStop().token()).error, std::errc::operation_canceled);
      EXPECT_TRUE(resolve("localhost:1"));
    });
  }
  await([&] { return nameService.calls >= before + 2; });
  EXPECT_EQ(nameService.calls, before + 2);
  nameService.isSilent = false;
  EXPECT_EQ(resolve("slow.test:1").value.at(0).toString(), "127.0.0.1:1");
}

TEST(NameLookup, NamesBeyondTheLimitWaitTheirTurn) {
  const int before = nameService.calls;
  const TestRuntime runtime(1);
  nameService.isSilent = true;
  const auto opener = start([&] {
    await([&] { return nameService.calls >= before + 64; });
    sleep(kUntilParked);
    EXPECT_EQ(nameService.calls, before + 64);
    nameService.isSilent = false;
  });
  onThreads(70, 0,
            [](int index) { EXPECT_TRUE(resolve("slow" + std::to_string(index) + ".test:1")); });
  join(opener);
}

// ---- Datagrams ----

TEST_P(Network, DatagramsKeepTheirBoundsAndTheirSender) {
  std::vector<std::string> addresses{"localhost:0", abstractName()};
  if (hasIpv6()) addresses.emplace_back("[::1]:0");
  onUserThread([&] {
    for (const std::string& address : addresses) {
      Descriptor server = listenDatagrams(address).orThrow("cannot listen");
      EXPECT_EQ(listenDatagrams(addressOf(server)).error, std::errc::address_in_use);
      Descriptor client = dialDatagrams(addressOf(server)).orThrow("cannot dial");
      std::array<std::byte, 3000> buffer;
      SocketAddress sender;
      EXPECT_EQ(server.receiveFrom(buffer, sender, 1ms).error, std::errc::timed_out);
      EXPECT_EQ(server.receiveFrom(buffer, sender, {}, LateStop().token()).error,
                std::errc::operation_canceled);

      const std::string half(1200, 'x');
      const auto writer = start([&] {
        sleep(kUntilParked);
        EXPECT_TRUE(client.writeParts({half, half}));
        EXPECT_TRUE(client.write({}));
        EXPECT_TRUE(client.writeParts({half, half, half}));
      });
      EXPECT_EQ(server.receiveFrom(buffer, sender).orThrow("first"), 2400U);
      EXPECT_EQ(sender, client.localAddress().value);
      EXPECT_EQ(server.receiveFrom(buffer, sender).orThrow("second"), 0U);
      const auto cut = server.receiveFrom(buffer, sender);
      EXPECT_EQ(cut.error, std::errc::message_size);
      EXPECT_EQ(cut.value, buffer.size());
      EXPECT_TRUE(server.sendTo("back", sender));
      EXPECT_EQ(readText(client), "back");
      join(writer);
    }
    EXPECT_EQ(makeUnixPair().first.sendTo("x", {}).error, std::errc::operation_not_supported);
  });
}

TEST_P(Network, ADatagramWaitsForAUnixSocketThatOthersHaveFilled) {
  onUserThread([] {
    Descriptor server = listenDatagrams(abstractName()).orThrow("cannot listen");
    const SocketAddress address = server.localAddress().value;
    const auto open = [] { return Descriptor::socket(AF_UNIX, SOCK_DGRAM).value; };
    while (open().sendTo("filler", address, 0s)) {
    }
    auto sender = async([&] { return open().sendTo("last", address).value; });
    sleep(kUntilParked);
    while (readText(server) != "last") {
    }
    EXPECT_EQ(sender.get(), 4U);
  });
}

// ---- The buffered reader ----

// Gives its text in pieces of one size, with a timeout before each.
struct HaltingStream {
  IoResult<std::size_t> read(std::span<std::byte> buffer, Deadline, const std::stop_token&) {
    isHalted = !isHalted;
    if (isHalted) return {0, std::make_error_code(std::errc::timed_out)};
    const auto count =
        text.copy(reinterpret_cast<char*>(buffer.data()), std::min(piece, buffer.size()));
    text.erase(0, count);
    return {count};
  }
  std::string text;
  std::size_t piece;
  bool isHalted = false;
};

// Repeats `call` while it times out. Returns the message, or the error's text.
std::string persist(const std::function<IoResult<std::string_view>()>& call) {
  for (;;) {
    const auto [text, error] = call();
    if (error != std::errc::timed_out) return error ? error.message() : std::string(text);
  }
}
std::string textOf(NetError error) { return make_error_code(error).message(); }

TEST(BufferedReader, FindsTheSameMessagesHoweverTheStreamIsCut) {
  const std::string longest = std::string(4998, 'y') + "\n\r";
  const std::string text = "a\r\n\r\n" + longest + "\r\n" + longest + "x" + longest + "\r\nend";
  for (const std::size_t piece : {1, 2, 3, 4096, 100'000}) {
    BufferedReader reader(HaltingStream{text, piece}, 5000);
    const auto line = [&] { return persist([&] { return reader.readUntil("\r\n"); }); };
    const auto exactly = [&](std::size_t size) {
      return persist([&] { return reader.readExactly(size); });
    };
    EXPECT_EQ(line(), "a");
    EXPECT_EQ(line(), "");
    EXPECT_EQ(line(), longest);
    EXPECT_EQ(exactly(5001), textOf(NetError::kTooLong));
    EXPECT_EQ(exactly(5000), longest);
    EXPECT_EQ(line(), textOf(NetError::kTooLong));
    EXPECT_LE(reader.buffered().size(), 5002U);
    EXPECT_EQ(exactly(1), "x");
    EXPECT_EQ(line(), longest);
    EXPECT_EQ(line(), textOf(NetError::kTruncated));
    EXPECT_EQ(exactly(4), textOf(NetError::kTruncated));
    std::array<std::byte, 10> rest;
    EXPECT_EQ(reader.read(rest).value, 3U);
    EXPECT_EQ(line(), textOf(NetError::kEndOfStream));
    EXPECT_THROW(std::ignore = reader.readUntil(""), std::invalid_argument);
  }
}

// ---- Signals ----

TEST_P(Network, ASignalIsCaughtWhicheverThreadGetsIt) {
  struct sigaction before {};
  ::sigaction(SIGTERM, nullptr, &before);
  {
    SignalSet signals{SIGTERM, SIGUSR1};
    EXPECT_EQ(signals.wait(1ms).error, std::errc::timed_out);
    EXPECT_EQ(signals.wait({}, LateStop().token()).error, std::errc::operation_canceled);
    const Body toThisThread = [] { ::syscall(SYS_tgkill, ::getpid(), ::gettid(), SIGTERM); };
    for (const Body& send : std::initializer_list<Body>{
             [] { ::kill(::getpid(), SIGTERM); }, toThisThread, [&] { onUserThread(toThisThread); },
             [&] { onUserThread([&] { runBlocking(toThisThread); }); }}) {
      auto waiter = async([&] { return signals.wait().value; });
      sleep(1ms);
      send();
      EXPECT_EQ(waiter.get(), SIGTERM);
    }
    // A flood of one signal hides no other.
    for (int count = 0; count < 100; ++count) toThisThread();
    ::raise(SIGUSR1);
    EXPECT_EQ(signals.wait().value, SIGTERM);
    EXPECT_EQ(signals.wait().value, SIGUSR1);
    EXPECT_EQ(signals.wait(0s).error, std::errc::timed_out);
  }
  struct sigaction after {};
  ::sigaction(SIGTERM, nullptr, &after);
  EXPECT_EQ(after.sa_handler, before.sa_handler);
}

TEST(SignalSet, GetsASignalThatEveryThreadBlocks) {
  sigset_t blocked;
  ::sigemptyset(&blocked);
  ::sigaddset(&blocked, SIGUSR2);
  SignalSet signals{SIGUSR2};
  ::pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  {
    const TestRuntime runtime(1);
    auto waiter = async([&] { return signals.wait().value; });
    sleep(kUntilParked);
    ::kill(::getpid(), SIGUSR2);
    EXPECT_EQ(waiter.get(), SIGUSR2);
  }
  ::pthread_sigmask(SIG_UNBLOCK, &blocked, nullptr);
}

TEST(SignalSet, RefusesWhatItCannotCatchAndLeavesAForkedChildAlone) {
  for (const int number : {0, -1, NSIG, SIGKILL, SIGSEGV}) {
    EXPECT_THROW(SignalSet({SIGHUP, number}), std::invalid_argument) << number;
  }
  SignalSet signals{SIGTERM};
  EXPECT_THROW(SignalSet({SIGHUP, SIGTERM}), std::logic_error);
  EXPECT_NO_THROW(SignalSet{SIGHUP});

  const pid_t child = ::fork();
  if (child == 0) {
    ::raise(SIGTERM);
    ::_exit(0);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
  EXPECT_EQ(signals.wait(0s).error, std::errc::timed_out);
}

// ---- The C interface ----

TEST_P(Network, ACProgramDoesTheSame) {
  onThreads(1, 0, [](int) { EXPECT_STREQ(checkIoInC(), nullptr); });
  EXPECT_STREQ(checkIoInC(), nullptr);
}

}  // namespace
}  // namespace weft::test
