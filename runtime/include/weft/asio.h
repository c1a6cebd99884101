// Runs the handlers of Boost.Asio, 1.74 or later, on user threads. weft.h does not include this
// header.
//
// It has to come before Asio's own headers in every source file whose Asio code runs on a user
// thread, because it changes where Asio records the strand that a thread is in. The compiler's
// option `-include weft/asio.h` does that for a whole program.
#pragma once

// Boost 1.74 uses this header without including it.
#include <utility>

// This has to precede the rest of Asio.
#include "weft/detail/asio_call_stack.h"
// The rest is in any order.
#include <boost/asio/execution.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <chrono>
#include <memory>
#include <stop_token>
#include <thread>
#include <tuple>
#include <type_traits>

#include "weft/blocking_call.h"
#include "weft/deadline.h"
#include "weft/thread.h"
#include "weft/wait_group.h"

namespace weft {

// Takes the place of an asio::thread_pool. Pass its executor to sockets, timers, make_strand(),
// post() and co_spawn(). Each handler then runs on a user thread, and may wait in any of Weft's
// calls. If it is in a strand, it keeps the strand meanwhile. An exception that escapes a handler
// ends the process.
//
// The pool has one plain kernel thread, on which Asio waits for its sockets and timers. Any thread
// may use the executor, and a call of it never waits or yields. The pool must be destroyed while
// the runtime is running, after the sockets and timers that no handler owns, and not by a handler.
class AsioPool {
 public:
  // An executor in Asio's sense. It converts to asio::any_io_executor.
  class Executor {
   public:
    Executor(const Executor& other) noexcept
        : Executor(*other.pool_, other.isWork_, other.neverBlocks_) {}
    Executor(Executor&& other) noexcept
        : pool_(other.pool_),
          isWork_(std::exchange(other.isWork_, false)),
          neverBlocks_(other.neverBlocks_) {}
    Executor& operator=(Executor other) noexcept {
      std::swap(pool_, other.pool_);
      std::swap(isWork_, other.isWork_);
      neverBlocks_ = other.neverBlocks_;
      return *this;
    }
    ~Executor() {
      if (isWork_) pool_->work_.done();
    }

    bool operator==(const Executor&) const noexcept = default;

    template <typename Function>
    void execute(Function&& function) const {
      pool_->submit(std::forward<Function>(function));
    }

    // Asio calls these through asio::query(), require() and prefer().
    boost::asio::execution_context& query(boost::asio::execution::context_t) const noexcept {
      return pool_->reactor_;
    }
    boost::asio::execution::blocking_t query(boost::asio::execution::blocking_t) const noexcept {
      if (neverBlocks_) return boost::asio::execution::blocking.never;
      return boost::asio::execution::blocking.possibly;
    }
    boost::asio::execution::outstanding_work_t query(
        boost::asio::execution::outstanding_work_t) const noexcept {
      if (isWork_) return boost::asio::execution::outstanding_work.tracked;
      return boost::asio::execution::outstanding_work.untracked;
    }
    Executor require(boost::asio::execution::blocking_t::never_t) const noexcept {
      return {*pool_, isWork_, true};
    }
    Executor require(boost::asio::execution::blocking_t::possibly_t) const noexcept {
      return {*pool_, isWork_, false};
    }
    Executor require(boost::asio::execution::outstanding_work_t::tracked_t) const noexcept {
      return {*pool_, true, neverBlocks_};
    }
    Executor require(boost::asio::execution::outstanding_work_t::untracked_t) const noexcept {
      return {*pool_, false, neverBlocks_};
    }

   private:
    friend class AsioPool;

    Executor(AsioPool& pool, bool isWork, bool neverBlocks) noexcept
        : pool_(&pool), isWork_(isWork), neverBlocks_(neverBlocks) {
      if (isWork) pool.work_.add();
    }

    AsioPool* pool_;
    // It counts as unfinished work for as long as it exists.
    bool isWork_;
    // Only a strand acts on this: it may run a function within dispatch(), but not within post().
    bool neverBlocks_;
  };
  using executor_type = Executor;

  // Throws std::system_error if the kernel thread cannot be started.
  AsioPool() {
    // A kernel thread that a user thread started would share that thread's core.
    reactorThread_ = runBlocking([this] {
      return std::thread([this] {
        const auto keepRunning = boost::asio::make_work_guard(reactor_);
        reactor_.run();
      });
    });
  }
  AsioPool(const AsioPool&) = delete;
  AsioPool& operator=(const AsioPool&) = delete;

  // Waits for the handlers that have a thread, and destroys all others without calling them.
  ~AsioPool() {
    closing_.request_stop();
    reactor_.stop();
    runBlocking([this] { reactorThread_.join(); });
    threads_.wait();
  }

  Executor get_executor() noexcept { return {*this, false, false}; }
  // Lets Asio's calls take the pool itself in place of its executor.
  operator boost::asio::execution_context&() noexcept { return reactor_; }

  // Waits until there is no handler, operation or work guard left, as io_context::run() does. False
  // at the deadline or a stop. Either way the pool goes on, and takes more work.
  bool join(Deadline deadline = {}, const std::stop_token& stop = {}) noexcept {
    return work_.wait(deadline, stop);
  }

 private:
  // A handler, which counts as work until it has been destroyed.
  template <typename Function>
  struct Job {
    template <typename Source>
    Job(AsioPool& pool, Source&& source)
        : work(pool, true, false), function(std::forward<Source>(source)) {}

    Executor work;
    Function function;
  };

  template <typename Function>
  void submit(Function&& function) {
    auto job =
        std::make_unique<Job<std::decay_t<Function>>>(*this, std::forward<Function>(function));
    if (!closing_.stop_requested() && start(job, false)) return;
    // The cores are full. The caller may hold a std::mutex, so the pool's kernel thread waits
    // instead.
    boost::asio::post(reactor_, [this, queued = std::move(job)]() mutable {
      while (!closing_.stop_requested() && !start(queued, true)) {
      }
    });
  }

  // Passes `job` to a new thread, or leaves it alone and returns false.
  template <typename Function>
  bool start(std::unique_ptr<Job<Function>>& job, bool mayWait) {
    // A wait with no deadline may throw for lack of a stack, and nobody could catch that.
    constexpr std::chrono::hours kPatience(24);
    const auto run = [this, owned = job.get()] {
      std::unique_ptr<Job<Function>>(owned)->function();
      threads_.done();
    };
    threads_.add();
    ThreadId thread;
    try {
      thread = mayWait ? createThreadOrWait(run, kDefaultClass, kPatience, closing_.get_token())
                       : createThread(run);
    } catch (...) {
      threads_.done();
      throw;
    }
    if (thread) {
      std::ignore = job.release();
    } else {
      threads_.done();
    }
    return static_cast<bool>(thread);
  }

  // These come first, because the handlers that `reactor_` destroys still use them.
  WaitGroup work_;
  WaitGroup threads_;
  std::stop_source closing_;
  boost::asio::io_context reactor_;
  std::thread reactorThread_;
};

}  // namespace weft
