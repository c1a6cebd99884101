// Starting and stopping the runtime.
#pragma once

#include <exception>
#include <memory>
#include <utility>

#include "weft/config.h"
#include "weft/detail/export.h"
#include "weft/detail/outcome.h"
#include "weft/thread.h"

namespace weft {

namespace detail {
// Waits a second at most for all user threads to end. If some remain, it says on standard error
// that they hold up `exception`.
WEFT_API void reportIfHeldUp(const std::exception_ptr& exception) noexcept;
}  // namespace detail

// User threads can be created while this object exists. A process has one at a time, and may
// start another afterwards.
//
// A forked child has no runtime, and may start its own. The thread that forked goes on as a plain
// kernel thread; if it was a user thread, the child exits with status 0 when its function returns.
// A lock or condition that other threads held or waited for at the fork is unusable in the child.
class Runtime {
 public:
  // Does not wait for cores: threads run on an ordinary kernel thread until some arrive. Throws
  // std::invalid_argument for a bad setting, std::logic_error if a runtime is running, and
  // std::runtime_error if the arbiter or the kernel refuses.
  WEFT_API explicit Runtime(const Config& config = Config::fromEnvironment());
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  // Waits for every user thread to end, then gives the cores back. On a user thread or in its
  // runBlocking(), as when one calls exit() and this object is static, it cannot wait and leaves
  // the runtime running. If an exception is unwinding the stack, and threads are still left after
  // a second, it says so on standard error.
  WEFT_API ~Runtime();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// Starts a runtime, runs `main` on a user thread, and stops once every user thread has ended.
// Returns what `main` returned, or throws what it threw. Threads that `main` leaves waiting could
// hold its exception up for ever, so if some are left after a second, the exception's text is
// written to standard error.
template <typename Function>
auto run(const Config& config, Function&& main) {
  detail::Outcome<detail::ResultOf<Function>> outcome;
  {
    const Runtime runtime(config);
    join(createThreadOrWait([&] {
      setThreadName("main");
      outcome.capture(main);
    }));
    if (outcome.exception()) detail::reportIfHeldUp(outcome.exception());
  }
  return outcome.take();
}

template <typename Function>
auto run(Function&& main) {
  return run(Config::fromEnvironment(), std::forward<Function>(main));
}

}  // namespace weft
