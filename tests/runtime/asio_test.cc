// Boost.Asio on user threads.

#include "weft/asio.h"

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include "test_runtime.h"

namespace weft::test {
namespace {

namespace asio = boost::asio;
using Socket = asio::local::stream_protocol::socket;
using Error = boost::system::error_code;

WEFT_AT_EACH_SIZE(Asio);

// The handlers of two strands wait, and change cores, while other threads try to get in.
TEST_P(Asio, AHandlerThatWaitsKeepsItsStrand) {
  constexpr int kHandlers = 40;
  AsioPool pool;
  const std::array strands{asio::make_strand(asio::any_io_executor(pool.get_executor())),
                           asio::make_strand(asio::any_io_executor(pool.get_executor()))};
  std::array<bool, 2> isInside{};
  std::array<std::array<int, 4>, 2> handled{};
  onThreads(3, 1, [&](int sender) {
    for (int number = 0; number < kHandlers; ++number) {
      if (sender == 3) runtime_.offerCores(number % (GetParam() + 1));
      const int own = number % 2;
      EXPECT_FALSE(strands[own].running_in_this_thread());
      asio::dispatch(strands[own], [&, own, sender, number] {
        EXPECT_FALSE(std::exchange(isInside[own], true));
        EXPECT_EQ(handled[own][sender]++, number / 2);
        sleep(number == 10 ? 2ms : 20us);
        EXPECT_TRUE(strands[own].running_in_this_thread());
        EXPECT_FALSE(strands[1 - own].running_in_this_thread());
        bool ranAtOnce = false;
        asio::dispatch(strands[own], [&] { ranAtOnce = true; });
        EXPECT_TRUE(ranAtOnce);
        asio::post(strands[own], [&, own] { EXPECT_FALSE(isInside[own]); });
        isInside[own] = false;
      });
      sleep(50us);
    }
  });
  EXPECT_TRUE(pool.join(60s));
  for (const auto& counts : handled) {
    for (const int count : counts) EXPECT_EQ(count, kHandlers / 2);
  }
}

TEST_P(Asio, SocketsAndTimersCompleteOnUserThreads) {
  onUserThread([] {
    AsioPool pool;
    Socket near(pool.get_executor());
    Socket far(pool);
    asio::local::connect_pair(near, far);
    const std::string sent(1 << 20, 'x');
    std::string received(sent.size(), '-');
    std::atomic<int> completions = 0;
    const auto complete = [&](Error error, std::size_t = 0) {
      EXPECT_FALSE(error) << error.message();
      EXPECT_NE(currentCore(), kNoCore);
      sleep(100us);
      ++completions;
    };
    asio::async_read(far, asio::buffer(received),
                     asio::bind_executor(asio::make_strand(pool), complete));
    EXPECT_FALSE(pool.join(1ms));

    asio::steady_timer timer(pool.get_executor(), 1ms);
    timer.async_wait([&](Error error) {
      complete(error);
      asio::async_write(near, asio::buffer(sent), complete);
    });
    EXPECT_TRUE(pool.join(60s));
    EXPECT_EQ(completions, 3);
    EXPECT_TRUE(received == sent);
  });
}

TEST(AsioPool, PostingToFullCoresNeitherWaitsNorLosesAHandler) {
  constexpr int kHandlers = 1000;
  const TestRuntime runtime(1);
  AsioPool pool;
  std::atomic<int> handled = 0;
  std::mutex mutex;
  onUserThread([&] {
    // If this thread gave up its core, a handler would block that core for good.
    const std::lock_guard lock(mutex);
    for (int count = 0; count < kHandlers; ++count) {
      asio::post(pool, [&] {
        const std::lock_guard inner(mutex);
        ++handled;
      });
    }
  });
  EXPECT_TRUE(pool.join(60s));
  EXPECT_EQ(handled, kHandlers);
}

TEST(AsioPool, ItsDestructorEndsEndlessWorkAndFreesWhatIsPending) {
  const TestRuntime runtime(2);
  const auto owned = std::make_shared<int>();
  std::atomic<int> rounds = 0;
  std::function<void()> again;
  {
    AsioPool pool;
    const auto timer = std::make_shared<asio::steady_timer>(pool.get_executor(), 1h);
    timer->async_wait(
        [timer, owned](Error) { ADD_FAILURE() << "an abandoned handler was called"; });
    again = [&, executor = pool.get_executor()] {
      sleep(100us);
      ++rounds;
      asio::post(executor, [&, owned] { again(); });
    };
    again();
    await([&] { return rounds > 3; });
    std::stop_source source;
    source.request_stop();
    EXPECT_FALSE(pool.join({}, source.get_token()));
  }
  EXPECT_EQ(owned.use_count(), 1);
}

// Boost 1.74 has no coroutines for Clang 16.
#if defined(BOOST_ASIO_HAS_CO_AWAIT)
asio::awaitable<void> waitBothWays(int& result) {
  asio::steady_timer timer(co_await asio::this_coro::executor, 1ms);
  co_await timer.async_wait(asio::use_awaitable);
  result = async([] { return sleep(1ms), 42; }).get();
}

TEST(AsioPool, ACoroutineOfAsiosMayWaitInWeft) {
  const TestRuntime runtime(2);
  AsioPool pool;
  int result = 0;
  asio::co_spawn(asio::make_strand(pool), waitBothWays(result), asio::detached);
  EXPECT_TRUE(pool.join(60s));
  EXPECT_EQ(result, 42);
}
#endif

}  // namespace
}  // namespace weft::test
