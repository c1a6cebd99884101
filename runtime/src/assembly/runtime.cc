#include "weft/runtime.h"

#include <cstdio>
#include <thread>

#include "assembly/run.h"
#include "assembly/settings.h"
#include "sched/run_ref.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

// Waits a second at most for all user threads to end. Returns how many are left.
long threadsLeftAfterASecond() {
  const detail::RunRef run;
  if (run.placer() == nullptr) return 0;
  const Deadline patience = 1s;
  while (run.placer()->hasThreads() && !patience.hasPassed()) std::this_thread::sleep_for(200us);
  return run.placer()->countThreads();
}

void sayHeldUp(long threads, const char* subject, const char* text) {
  std::fprintf(stderr,
               "weft: %s%s\nweft: the exception goes on when every user thread has ended, and %ld "
               "%s not; start them in a weft::TaskGroup, which stops them at an exception\n",
               subject, text, threads, threads == 1 ? "has" : "have");
}

}  // namespace

void detail::reportIfHeldUp(const std::exception_ptr& exception) noexcept {
  const long threads = threadsLeftAfterASecond();
  if (threads == 0) return;
  constexpr const char* kSubject = "the function given to weft::run() threw: ";
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    sayHeldUp(threads, kSubject, error.what());
  } catch (...) {
    sayHeldUp(threads, kSubject, "something that is not a std::exception");
  }
}

struct Runtime::Parts {
  detail::Run run;
  const int exceptionsAtStart = std::uncaught_exceptions();
};

Runtime::Runtime(const Config& config) {
  detail::validate(config);
  parts_.reset(new Parts{detail::Run(config)});
}

Runtime::~Runtime() {
  if (!parts_->run.canStop()) {
    [[maybe_unused]] const Parts* abandoned = parts_.release();
  } else if (std::uncaught_exceptions() > parts_->exceptionsAtStart) {
    // C++ gives no access to an exception that has yet to be caught.
    if (const long threads = threadsLeftAfterASecond()) {
      sayHeldUp(threads, "an exception is leaving the scope of the weft::Runtime", "");
    }
  }
}

}  // namespace weft
