// Batches and reading ahead: what a program can tell of them, and what it must not be able to.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "helpers/conditions.h"
#include "sched/dispatcher.h"
#include "test_runtime.h"
#include "test_sockets.h"

namespace weft::test {
namespace {

// The bytes that the kernel still has for a reader.
int unread(const Descriptor& socket) {
  int count = -1;
  ::ioctl(socket.fd(), FIONREAD, &count);
  return count;
}

bool isReadable(const Descriptor& socket) {
  pollfd request{socket.fd(), POLLIN, 0};
  return ::poll(&request, 1, 0) == 1;
}

void reset(Descriptor& socket) {
  const linger abort{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket.fd(), SOL_SOCKET, SO_LINGER, &abort, sizeof abort);
  EXPECT_FALSE(socket.close());
}

// Makes the caller's core the one that watches the socket, and reads ahead if that is wanted. The
// deadline may pass before the thread gets as far as waiting, so it goes on until it has waited.
template <typename Wait>
void waitInVain(Wait wait) {
  bool hasWaited = false;
  while (!hasWaited) {
    const ThreadId witness = start(
        [&, waiter = &detail::Dispatcher::current()->running()] {
          hasWaited = waiter->awaitedFd >= 0;
        },
        currentCore());
    wait();
    join(witness);
  }
}
void settleOnThisCore(Descriptor& socket) {
  waitInVain([&] { EXPECT_EQ(socket.waitReadable(1ms), std::errc::timed_out); });
}

// Whether the second of the pair has input taken from its socket before it reads. A core that the
// kernel has kept waiting counts as stalled, and stops reading ahead, so callers try repeatedly.
bool takesEarly(Pair& pair) {
  EXPECT_TRUE(pair.first.write(bytesOf("early")));
  EXPECT_FALSE(pair.second.waitReadable());
  const bool wasTaken = unread(pair.second) == 0;
  EXPECT_EQ(readText(pair.second), "early");
  return wasTaken;
}

// Keeps a core crowded enough that it batches, with threads that only yield.
class Crowd {
 public:
  explicit Crowd(ThreadClass threadClass) {
    for (ThreadId& thread : threads_) {
      thread = start(
          [this] {
            while (!isOver_) yield();
          },
          threadClass);
    }
  }
  ~Crowd() {
    isOver_ = true;
    joinAll(threads_);
  }

 private:
  std::atomic<bool> isOver_ = false;
  std::vector<ThreadId> threads_ = std::vector<ThreadId>(6);
};

// The parameter is whether idle cores sleep.
class Completion : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override { WEFT_REQUIRE(usesIoUring(), "io_uring is not allowed here"); }

  // The second of the pair reads ahead on core 1.
  static Pair readingAhead() {
    Pair pair = Listener().connectedPair();
    return {std::move(pair.first), fedCopyOf(std::move(pair.second))};
  }
  static Descriptor fedCopyOf(Descriptor socket) {
    // A plain thread may have waited for it, and so have put it in the shared set.
    Descriptor copy = Descriptor::adopt(::dup(socket.fd())).value;
    EXPECT_FALSE(copy.readAhead());
    onUserThread([&] { settleOnThisCore(copy); }, kOnCore1);
    return copy;
  }

  // Runs `body` on the caller's thread while core 1 is stalled.
  static void whileStalled(const Body& body) {
    std::atomic<bool> isStalled = false;
    std::atomic<bool> isOver = false;
    const ThreadId hog = start(
        [&] {
          isStalled = true;
          spinUntil(isOver);
        },
        kOnCore1);
    await([&] { return isStalled.load(); });
    body();
    isOver = true;
    join(hog);
  }

  const Config config_{.lend = GetParam()};
  std::optional<TestRuntime> runtime_{std::in_place, 2, config_};
};

#ifdef WEFT_EMULATED
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Completion);
#else
INSTANTIATE_TEST_SUITE_P(PollingAndLent, Completion, testing::Bool());
#endif

TEST_P(Completion, ALoneThreadSendsAtOnceAndACrowdTogether) {
  runtime_->setCores(1);
  Pair pair = Listener().connectedPair();
  // Whether another thread of the core gets a turn before the bytes have gone.
  const auto isQueued = [&] {
    bool wasQueued = false;
    onUserThread([&] {
      Descriptor sender = Descriptor::adopt(::dup(pair.first.fd())).value;
      bool isWriting = true;
      const ThreadId witness = start([&] { wasQueued = isWriting && unread(pair.second) == 0; });
      EXPECT_TRUE(sender.write(bytesOf("x")));
      isWriting = false;
      // write() has returned, so this cannot overtake it.
      EXPECT_EQ(::send(sender.fd(), "y", 1, 0), 1);
      join(witness);
    });
    await([&] { return unread(pair.second) == 2; });
    EXPECT_EQ(readText(pair.second), "xy");
    return wasQueued;
  };
  EXPECT_FALSE(isQueued());
  const Crowd crowd(kOnCore1);
  await(isQueued);
}

TEST_P(Completion, EachCallOfABatchGetsItsOwnResult) {
  runtime_->setCores(1);
  const Crowd crowd(kOnCore1);
  Listener listener;
  std::vector<Pair> pairs(24);
  for (Pair& pair : pairs) pair = listener.connectedPair();
  std::atomic<std::size_t> ready = 0;
  onThreads(static_cast<int>(pairs.size()), 0, [&](int index) {
    auto& [near, far] = pairs[index];
    const std::string text(index + 1, static_cast<char>('a' + index));
    if (index % 4 == 0) ::shutdown(near.fd(), SHUT_WR);
    if (index % 4 == 1) ::send(far.fd(), text.data(), text.size(), 0);
    for (++ready; ready != pairs.size();) yield();
    if (index % 4 == 0) {
      EXPECT_EQ(near.write(bytesOf(text)).error, std::errc::broken_pipe);
    } else if (index % 4 == 1) {
      EXPECT_EQ(readText(near), text);
    } else if (index % 4 == 2) {
      EXPECT_EQ(readText(near, 0s), failure(ETIMEDOUT));
    } else {
      EXPECT_EQ(near.write(bytesOf(text)).value, text.size());
      EXPECT_EQ(readText(far), text);
    }
  });
}

TEST_P(Completion, ASendThatIsQueuedOnAStalledCoreGoesOut) {
  // With one core, only the monitor can send it.
  for (const int cores : {2, 1}) {
    runtime_->setCores(cores);
    const Crowd crowd(kOnCore1);
    await([&] {
      Pair pair = Listener().connectedPair();
      bool wasQueued = false;
      std::atomic<bool> isWriting = true;
      onUserThread(
          [&] {
            const ThreadId hog = start(
                [&] {
                  wasQueued = isWriting && !isReadable(pair.second);
                  while (!isReadable(pair.second)) spinFor(10us);
                },
                kOnCore1);
            EXPECT_EQ(pair.first.write(bytesOf("once")).value, 4U);
            isWriting = false;
            join(hog);
          },
          kOnCore1);
      EXPECT_EQ(readText(pair.second), "once");
      EXPECT_EQ(unread(pair.second), 0);
      return wasQueued;
    });
  }
}

TEST_P(Completion, NothingIsReadAheadUnlessAskedFor) {
  Pair pair = Listener().connectedPair();
  onUserThread(
      [&] {
        settleOnThisCore(pair.second);
        EXPECT_FALSE(takesEarly(pair));
      },
      kOnCore1);
}

TEST_P(Completion, AStalledCoreKeepsNoPortOrConnectionOpen) {
  std::optional<Listener> listener(std::in_place);
  onUserThread([&] { settleOnThisCore(listener->socket); }, kOnCore1);
  Pair pair = readingAhead();
  whileStalled([&] {
    listener.emplace(in_port_t{listener->address.sin_port});
    EXPECT_FALSE(pair.second.close());
    EXPECT_TRUE(eventually([&] { return isReadable(pair.first); }));
    EXPECT_EQ(readText(pair.first), "");
  });
}

TEST_P(Completion, WhatIsReadAheadOutlastsAStallACoreAndTheRun) {
  Pair pair = readingAhead();
  const auto sendAndAwait = [&](std::string_view text) {
    EXPECT_TRUE(pair.first.write(bytesOf(text)));
    EXPECT_FALSE(pair.second.waitReadable());
  };
  // A core that counts as stalled leaves the input in the socket.
  await([&] {
    sendAndAwait("one");
    if (unread(pair.second) == 0) return true;
    pair = readingAhead();
    return false;
  });
  whileStalled([&] {
    EXPECT_TRUE(pair.first.write(bytesOf("two")));
    EXPECT_EQ(readText(pair.second), "one");
    EXPECT_EQ(readText(pair.second), "two");
  });
  pair.second = fedCopyOf(std::move(pair.second));
  sendAndAwait("three");
  runtime_->setCores(0);
  EXPECT_TRUE(pair.first.write(bytesOf("four")));
  runtime_.reset();
  std::string text;
  while (text.size() < 9) text += readText(pair.second);
  EXPECT_EQ(text, "threefour");
}

TEST_P(Completion, AnInboxTakesInputEarlyButOnlySoMuch) {
  runtime_->setCores(1);
  Pair flood = readingAhead();
  // Nobody reads, so the sender must come to a halt, with most of its bytes left in the kernel.
  const std::string data(std::size_t{32} << 20, 'x');
  const auto [sent, error] = flood.first.write(bytesOf(data), 20ms);
  EXPECT_EQ(error, std::errc::timed_out);
  int unsent = 0;
  ::ioctl(flood.first.fd(), TIOCOUTQ, &unsent);
  EXPECT_LE(static_cast<long>(sent) - unsent - unread(flood.second), (1024 + 32) * 1024);

  // Other connections are still read ahead.
  await([] {
    Pair quiet = readingAhead();
    return takesEarly(quiet);
  });

  EXPECT_FALSE(flood.first.close());
  std::vector<std::byte> buffer(100'000);
  std::size_t received = 0;
  while (const std::size_t count = flood.second.read(buffer).value) received += count;
  EXPECT_EQ(received, sent);
}

TEST_P(Completion, AResetOrAnEndFollowsTheDataThatWasReadAhead) {
  runtime_->setCores(1);
  for (const bool resets : {false, true}) {
    Pair pair = readingAhead();
    // Both arrive within one turn, so the ring meets them together.
    onUserThread([&] {
      EXPECT_TRUE(pair.first.write(bytesOf("last")));
      if (resets) reset(pair.first);
      EXPECT_FALSE(pair.first.close());
      sleep(1ms);
      EXPECT_EQ(readText(pair.second), "last");
      EXPECT_EQ(readText(pair.second), resets ? failure(ECONNRESET) : "");
      EXPECT_EQ(readText(pair.second), "");
    });
  }
}

TEST_P(Completion, AListenerAcceptsAheadInOrder) {
  runtime_->setCores(1);
  Listener listener;
  ASSERT_FALSE(listener.socket.readAhead());
  onUserThread([&] { settleOnThisCore(listener.socket); });
  // They are more than an inbox holds.
  std::vector<Descriptor> clients(100);
  for (std::size_t index = 0; index < clients.size(); ++index) {
    clients[index] = listener.dial();
    EXPECT_TRUE(clients[index].write(bytesOf(std::to_string(index))));
  }
  onUserThread([&] {
    for (std::size_t index = 0; index < clients.size(); ++index) {
      Descriptor server = listener.socket.accept().value;
      EXPECT_EQ(readText(server), std::to_string(index));
    }
    // The connections read ahead too.
    await([&] {
      Pair pair = listener.connectedPair();
      settleOnThisCore(pair.second);
      return takesEarly(pair);
    });
  });
}

TEST_P(Completion, ClosingAListenerClosesWhatItHasAcceptedAhead) {
  runtime_->setCores(1);
  await([] {
    Listener listener;
    EXPECT_FALSE(listener.socket.readAhead());
    onUserThread([&] { settleOnThisCore(listener.socket); });
    Descriptor unserved = listener.dial();
    EXPECT_FALSE(listener.socket.waitReadable());
    const bool wasAccepted = !isReadable(listener.socket);
    EXPECT_FALSE(listener.socket.close());
    if (wasAccepted) {
      EXPECT_EQ(readText(unserved), "");
    }
    return wasAccepted;
  });
}

TEST_P(Completion, AListenerThatAcceptsAheadFreesItsPortAtOnce) {
  std::optional<Listener> listener(std::in_place);
  for (int round = 0; round < 6; ++round) {
    ASSERT_FALSE(listener->socket.readAhead());
    onUserThread([&] { settleOnThisCore(listener->socket); }, kOnCore1);
    onUserThread([&] { listener.emplace(in_port_t{listener->address.sin_port}); },
                 round % 2 == 0 ? kOnCore1 : kOnCore2);
  }
}

TEST(ReadAhead, NeedsATcpSocketThatIsConnectedOrListens) {
  EXPECT_EQ(Descriptor().readAhead(), std::errc::bad_file_descriptor);
  EXPECT_EQ(Descriptor::socket(AF_INET, SOCK_DGRAM).value.readAhead(),
            std::errc::operation_not_supported);
  EXPECT_EQ(Descriptor::socket(AF_INET, SOCK_STREAM).value.readAhead(), std::errc::not_connected);
}

#ifndef WEFT_EMULATED
// A filter binds only the thread that sets it, and the threads that this starts afterwards.
TEST(Sandbox, EpollServesWhereIoUringIsRefused) {
  for (const unsigned refused : {SYS_io_uring_setup, SYS_io_uring_enter}) {
    std::thread([refused] {
      sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                             BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refused, 0, 1),
                             BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                             BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
      const sock_fprog filter{std::size(rules), rules};
      ASSERT_EQ(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
      ASSERT_EQ(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);

      const TestRuntime runtime(1);
      EXPECT_FALSE(usesIoUring());
      onThreads(8, 0, [](int) {
        Pair pair = Listener().connectedPair();
        EXPECT_FALSE(pair.second.readAhead());
        auto reader = async([&] { return readText(pair.second); });
        sleep(1ms);
        EXPECT_TRUE(pair.first.write(bytesOf("served")));
        EXPECT_EQ(reader.get(), "served");
      });
      EXPECT_FALSE(usesIoUring());
    }).join();
  }
}
#endif

}  // namespace
}  // namespace weft::test
