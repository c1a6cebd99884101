// The C library's blocking calls, in a program that links Weft::clients.

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/uio.h>
#include <sys/un.h>

#include <array>
#include <mutex>
#include <numeric>
#include <thread>

#include "one_core.h"
#include "support/file_descriptor.h"
#include "weft/clients.h"

extern "C" {
ssize_t __read_chk(int, void*, size_t, size_t);
ssize_t __recv_chk(int, void*, size_t, size_t, int);
ssize_t __recvfrom_chk(int, void*, size_t, size_t, int, sockaddr*, socklen_t*);
int __poll_chk(pollfd*, nfds_t, int, size_t);
int __ppoll_chk(pollfd*, nfds_t, const timespec*, const sigset_t*, size_t);
}

namespace weft::test {
namespace {

using support::FileDescriptor;

// Both ends of a Unix socket, or with a type of 0 those of a pipe.
struct Pair {
  explicit Pair(int type = SOCK_STREAM) {
    int ends[2];
    EXPECT_EQ(type != 0 ? ::socketpair(AF_UNIX, type, 0, ends) : ::pipe(ends), 0);
    reader = FileDescriptor(ends[0]);
    writer = FileDescriptor(ends[1]);
  }
  void put() const { EXPECT_EQ(::write(writer.get(), "x", 1), 1); }

  FileDescriptor reader;
  FileDescriptor writer;
};

// A listening socket on an address that the kernel picks: on loopback, or an abstract one.
struct Listening {
  explicit Listening(sa_family_t family) : socket(::socket(family, SOCK_STREAM, 0)) {
    const sockaddr_in any{.sin_family = family, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&any),
                     family == AF_INET ? sizeof any : sizeof family),
              0);
    EXPECT_EQ(::listen(socket.get(), 0), 0);
    ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &length);
  }
  FileDescriptor newClient() const {
    return FileDescriptor(::socket(address.ss_family, SOCK_STREAM, 0));
  }
  int connect(const FileDescriptor& client) const {
    return ::connect(client.get(), reinterpret_cast<const sockaddr*>(&address), length);
  }

  FileDescriptor socket;
  sockaddr_storage address{};
  socklen_t length = sizeof address;
};

void setTimeout(const FileDescriptor& socket, int option) {
  const timeval time{0, 10'000};
  ASSERT_EQ(::setsockopt(socket.get(), SOL_SOCKET, option, &time, sizeof time), 0);
}

int errorOf(long result) { return result < 0 ? errno : 0; }

constexpr int kWaysToWaitForInput = 17;

// Returns 1 once `fd` has a byte.
long waitForInput(int way, int fd) {
  char byte = 0;
  iovec part{&byte, 1};
  mmsghdr message{{.msg_iov = &part, .msg_iovlen = 1}};
  pollfd polled[] = {{-1, POLLIN, 0}, {fd, POLLIN, 0}};
  fd_set set{};
  FD_SET(fd, &set);
  const FileDescriptor epoll(::epoll_create1(0));
  epoll_event event{.events = EPOLLIN};
  ::epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &event);
  const std::array<std::function<long()>, kWaysToWaitForInput> ways{
      [&] { return ::read(fd, &byte, 1); },
      [&] { return ::readv(fd, &part, 1); },
      [&] { return ::recv(fd, &byte, 1, 0); },
      [&] { return ::recvfrom(fd, &byte, 1, 0, nullptr, nullptr); },
      [&] { return ::recvmsg(fd, &message.msg_hdr, 0); },
      [&] { return ::recvmmsg(fd, &message, 1, 0, nullptr); },
      [&] { return ::poll(polled, 2, -1); },
      [&] { return ::ppoll(polled, 2, nullptr, nullptr); },
      [&] { return ::select(fd + 1, &set, nullptr, nullptr, nullptr); },
      [&] { return ::pselect(fd + 1, &set, nullptr, nullptr, nullptr, nullptr); },
      [&] { return ::epoll_wait(epoll.get(), &event, 1, -1); },
      [&] { return ::epoll_pwait(epoll.get(), &event, 1, -1, nullptr); },
      [&] { return __read_chk(fd, &byte, 1, 1); },
      [&] { return __recv_chk(fd, &byte, 1, 1, 0); },
      [&] { return __recvfrom_chk(fd, &byte, 1, 1, 0, nullptr, nullptr); },
      [&] { return __poll_chk(polled, 2, -1, sizeof polled); },
      [&] { return __ppoll_chk(polled, 2, nullptr, nullptr, sizeof polled); }};
  return ways.at(way)();
}

class BlockingCalls : public testing::Test {
 protected:
  TestRuntime runtime_{1};
};

TEST_F(BlockingCalls, EveryWaitForInputParksAndObeysALimit) {
  for (int way = 0; way < kWaysToWaitForInput; ++way) {
    SCOPED_TRACE(way);
    const Pair ready;
    meanwhile([&] { EXPECT_EQ(waitForInput(way, ready.reader.get()), 1); }, [&] { ready.put(); });

    const Pair silent;
    std::stop_source source;
    meanwhile(
        [&] {
          const WaitLimit limit({}, source.get_token());
          EXPECT_EQ(errorOf(waitForInput(way, silent.reader.get())), ECANCELED);
        },
        [&] { source.request_stop(); });
    onThreads(1, 1, [&](int) {
      const WaitLimit limit(1ms);
      EXPECT_EQ(errorOf(waitForInput(way, silent.reader.get())), ETIMEDOUT);
      EXPECT_TRUE(limit.deadline().hasPassed());
    });
  }
}

TEST_F(BlockingCalls, AWriteIsWholeHoweverSmallTheBuffer) {
  std::vector<int> sent(300'000);
  std::iota(sent.begin(), sent.end(), 0);
  const std::size_t size = sent.size() * sizeof(int);
  auto* const bytes = reinterpret_cast<char*>(sent.data());
  iovec parts[] = {{bytes, 7}, {bytes, 0}, {bytes + 7, size - 9}, {bytes + size - 2, 2}};
  const msghdr message{.msg_iov = parts, .msg_iovlen = std::size(parts)};
  const std::pair<int, std::function<long(int)>> ways[] = {
      {SOCK_STREAM, [&](int fd) { return ::write(fd, bytes, size); }},
      {SOCK_STREAM, [&](int fd) { return ::send(fd, bytes, size, 0); }},
      {SOCK_STREAM, [&](int fd) { return ::sendto(fd, bytes, size, 0, nullptr, 0); }},
      {SOCK_STREAM, [&](int fd) { return ::sendmsg(fd, &message, 0); }},
      {0, [&](int fd) { return ::writev(fd, parts, std::size(parts)); }}};
  for (const auto& way : ways) {
    const Pair pair(way.first);
    std::vector<int> received(sent.size());
    auto* const into = reinterpret_cast<char*>(received.data());
    meanwhile([&] { EXPECT_EQ(way.second(pair.writer.get()), size); },
              [&] {
                if (way.first != 0) {
                  EXPECT_EQ(::recv(pair.reader.get(), into, size, MSG_WAITALL), size);
                  return;
                }
                for (long done = 0, count = 0; done < std::ssize(sent) * 4; done += count) {
                  ASSERT_GT(count = ::read(pair.reader.get(), into + done, size - done), 0);
                }
              });
    EXPECT_TRUE(received == sent);
    EXPECT_EQ(::fcntl(pair.writer.get(), F_GETFL) & O_NONBLOCK, 0);
  }
}

TEST_F(BlockingCalls, DatagramsKeepTheirBounds) {
  const Pair pair(SOCK_DGRAM);
  char text[] = "abc";
  iovec part{text, 3};
  std::array<mmsghdr, 3> out{};
  for (mmsghdr& entry : out) entry.msg_hdr = {.msg_iov = &part, .msg_iovlen = 1};
  auto in = out;
  meanwhile(
      [&] {
        char buffer[8];
        EXPECT_EQ(::recv(pair.reader.get(), buffer, sizeof buffer, MSG_WAITALL), 3);
        EXPECT_EQ(::recvmmsg(pair.reader.get(), in.data(), 3, MSG_WAITFORONE, nullptr), 2);
        EXPECT_EQ(in[1].msg_len, 3U);
      },
      [&] { EXPECT_EQ(::sendmmsg(pair.writer.get(), out.data(), 3, 0), 3); });
}

TEST_F(BlockingCalls, TimeoutsAndFlagsMeanWhatTheyDoInTheKernel) {
  // The plain kernel thread gets the kernel's own answers.
  onThreads(1, 1, [](int) {
    const Pair pair;
    std::vector<char> bytes(4'000'000);
    setTimeout(pair.reader, SO_RCVTIMEO);
    setTimeout(pair.writer, SO_SNDTIMEO);
    EXPECT_EQ(errorOf(::read(pair.reader.get(), bytes.data(), 1)), EAGAIN);
    EXPECT_EQ(::read(pair.reader.get(), bytes.data(), 0), 0);
    pollfd polled{pair.reader.get(), POLLIN, POLLIN};
    EXPECT_EQ(::poll(&polled, 1, 1), 0);
    EXPECT_EQ(polled.revents, 0);
    fd_set set{};
    FD_SET(pair.reader.get(), &set);
    timeval time{0, 1000};
    EXPECT_EQ(::select(pair.reader.get() + 1, &set, nullptr, nullptr, &time), 0);
    EXPECT_FALSE(FD_ISSET(pair.reader.get(), &set));
    EXPECT_EQ(time.tv_usec, 0);

    const long taken = ::write(pair.writer.get(), bytes.data(), bytes.size());
    EXPECT_TRUE(taken > 0 && taken < std::ssize(bytes));
    EXPECT_EQ(errorOf(::write(pair.writer.get(), bytes.data(), bytes.size())), EAGAIN);
    EXPECT_EQ(::recv(pair.reader.get(), bytes.data(), bytes.size(), MSG_WAITALL), taken);
    ::shutdown(pair.writer.get(), SHUT_WR);
    errno = EDOM;
    EXPECT_EQ(::read(pair.reader.get(), bytes.data(), 1), 0);
    EXPECT_EQ(errno, EDOM);
    EXPECT_EQ(errorOf(::send(pair.writer.get(), "x", 1, MSG_NOSIGNAL)), EPIPE);

    for (const int type : {int{SOCK_STREAM}, 0}) {
      const Pair other(type);
      ::fcntl(other.reader.get(), F_SETFL, O_NONBLOCK);
      EXPECT_EQ(errorOf(::read(other.reader.get(), bytes.data(), 1)), EAGAIN);
    }
    EXPECT_EQ(errorOf(::read(Pair(0).writer.get(), bytes.data(), 1)), EBADF);
    EXPECT_EQ(errorOf(::read(-1, bytes.data(), 1)), EBADF);
  });
}

TEST_F(BlockingCalls, AStopEndsTheAcceptsThatLostAConnectionToAnother) {
  Listening listener(AF_INET);
  const FileDescriptor client = listener.newClient();
  std::atomic<int> accepted = 0;
  onUserThread([&] {
    TaskGroup acceptors;
    for (int count = 0; count < 8; ++count) {
      acceptors.spawn([&](const std::stop_token& stop) {
        const WaitLimit limit({}, stop);
        if (!FileDescriptor(::accept(listener.socket.get(), nullptr, nullptr))) return;
        ++accepted;
        acceptors.requestStop();
      });
    }
    sleep(5ms);
    EXPECT_EQ(listener.connect(client), 0);
  });
  EXPECT_EQ(accepted, 1);
}

TEST_F(BlockingCalls, ConnectAndAcceptPark) {
  for (const sa_family_t family : {AF_INET, AF_UNIX}) {
    Listening listener(family);
    const int fd = listener.socket.get();
    meanwhile([&] { EXPECT_TRUE(FileDescriptor(::accept(fd, nullptr, nullptr))); },
              [&] { EXPECT_EQ(listener.connect(listener.newClient()), 0); });
    setTimeout(listener.socket, SO_RCVTIMEO);
    onUserThread([&] { EXPECT_EQ(errorOf(::accept4(fd, nullptr, nullptr, 0)), EAGAIN); });

    // This one fills the listener's queue.
    const FileDescriptor first = listener.newClient();
    ASSERT_EQ(listener.connect(first), 0);
    pollfd queue{fd, POLLIN, 0};
    ASSERT_EQ(::poll(&queue, 1, -1), 1);
    onThreads(1, 1, [&](int) {
      const FileDescriptor client = listener.newClient();
      setTimeout(client, SO_SNDTIMEO);
      EXPECT_EQ(errorOf(listener.connect(client)), family == AF_INET ? EINPROGRESS : EAGAIN);
      EXPECT_EQ(::fcntl(client.get(), F_GETFL) & O_NONBLOCK, 0);
    });
    std::stop_source source;
    meanwhile(
        [&] {
          const WaitLimit limit({}, source.get_token());
          EXPECT_EQ(errorOf(listener.connect(listener.newClient())), ECANCELED);
        },
        [&] { source.request_stop(); });

    listener.socket = FileDescriptor();
    onUserThread([&] { EXPECT_EQ(errorOf(listener.connect(listener.newClient())), ECONNREFUSED); });
  }
}

TEST_F(BlockingCalls, SleepsAndJoinsPark) {
  const timespec hour{3600, 0};
  const std::function<bool()> isCancelled[] = {
      [] { return ::sleep(3600) > 3000; },
      [] { return errorOf(::usleep(3'600'000'000U)) == ECANCELED; },
      [&] { return errorOf(::nanosleep(&hour, nullptr)) == ECANCELED; },
      [&] { return ::clock_nanosleep(CLOCK_MONOTONIC, 0, &hour, nullptr) == ECANCELED; },
      [] {
        const timespec time{std::time(nullptr) + 3600, 0};
        return ::clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &time, nullptr) == ECANCELED;
      }};
  for (const auto& way : isCancelled) {
    std::stop_source source;
    meanwhile(
        [&] {
          const WaitLimit limit({}, source.get_token());
          EXPECT_TRUE(way());
        },
        [&] { source.request_stop(); });
  }
  onUserThread([] {
    const Deadline end = 3ms;
    std::this_thread::sleep_for(3ms);
    EXPECT_TRUE(end.hasPassed());
  });

  Semaphore mayEnd(0);
  std::thread plain([&] { mayEnd.acquire(); });
  meanwhile([&] { plain.join(); }, [&] { mayEnd.release(); });
}

TEST_F(BlockingCalls, ALimitBelongsToItsThreadAndItsScope) {
  const Pair pair;
  char byte = 0;
  meanwhile(
      [&] {
        const WaitLimit outer(0s);
        {
          const WaitLimit none{Deadline()};
          EXPECT_EQ(::read(pair.reader.get(), &byte, 1), 1);
        }
        EXPECT_EQ(errorOf(::write(pair.reader.get(), "x", 1)), ETIMEDOUT);
        EXPECT_EQ(::send(pair.reader.get(), "x", 1, MSG_DONTWAIT), 1);
        Pair(0).put();
      },
      [&] { pair.put(); });

  std::stop_source source;
  std::jthread plain([&] {
    const WaitLimit limit({}, source.get_token());
    EXPECT_EQ(errorOf(::read(pair.reader.get(), &byte, 1)), ECANCELED);
  });
  weft::sleep(2ms);
  source.request_stop();
}

TEST_F(BlockingCalls, AThreadThatNeverHasToWaitLetsOthersRun) {
  const Pair pair;
  std::atomic<bool> hasRun = false;
  meanwhile(
      [&] {
        for (char byte = 0; !hasRun;) {
          pair.put();
          ASSERT_EQ(::read(pair.reader.get(), &byte, 1), 1);
        }
      },
      [&] { hasRun = true; });
}

// It may come from a signal handler, which must not switch threads.
TEST_F(BlockingCalls, AWriteThatNeedNotWaitKeepsTheCore) {
  const Pair pair;
  onUserThread(
      [&] {
        const pid_t core = ::gettid();
        std::atomic<pid_t> ranOn = 0;
        const ThreadId other = start([&] { ranOn = ::gettid(); }, kOnCore1);
        for (int count = 0; count < 100; ++count) pair.put();
        EXPECT_NE(ranOn, core);
        join(other);
      },
      kOnCore1);
}

TEST(BlockingCallsUnderALock, DoNotParkBecauseTheNextThreadWouldBlockTheCore) {
  // With the shared core alone, no other core could come to the rescue.
  const TestRuntime runtime(0);
  std::mutex mutex;
  std::once_flag once;
  pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
  const auto nap = [] { return ::usleep(2000); };
  onThreads(3, 0, [&](int) {
    static const int initialised = nap();
    EXPECT_EQ(initialised, 0);
    std::call_once(once, nap);
    weft::yield();
    ::pthread_rwlock_wrlock(&rwlock);
    nap();
    ::pthread_rwlock_unlock(&rwlock);
    weft::yield();
    const std::lock_guard lock(mutex);
    const WaitLimit limit(2ms);
    EXPECT_EQ(errorOf(::poll(nullptr, 0, -1)), ETIMEDOUT);
  });
}

TEST_F(BlockingCalls, AThreadParksAgainOnceItHasUnlocked) {
  const Pair pair;
  meanwhile(
      [&] {
        std::recursive_mutex mutex;
        std::once_flag once;
        std::call_once(once, [&] {
          const std::lock_guard outer(mutex);
          const std::unique_lock inner(mutex, std::try_to_lock);
        });
        EXPECT_EQ(waitForInput(0, pair.reader.get()), 1);
      },
      [&] { pair.put(); });
}

TEST(BlockingCallsAcrossCores, KeepTheAddressOfErrnoRightForCodeThatHasCachedIt) {
  TestRuntime runtime(2);
  const Pair pair;
  std::stop_source source;
  std::atomic<bool> hasStarted = false;
  const ThreadId thread = start(
      [&] {
        const pid_t firstCore = ::gettid();
        const WaitLimit limit({}, source.get_token());
        int* const inRegister = __errno_location();
        int* const volatile onStack = inRegister;
        hasStarted = true;
        char byte = 0;
        EXPECT_EQ(::read(pair.reader.get(), &byte, 1), -1);
        EXPECT_EQ(*inRegister, ECANCELED);
        EXPECT_TRUE(inRegister == &errno && onStack == &errno);
        EXPECT_NE(::gettid(), firstCore);
      },
      kOnCore2);
  await([&] { return hasStarted.load(); });
  runtime.setCores(1);
  source.request_stop();
  join(thread);
}

}  // namespace
}  // namespace weft::test
