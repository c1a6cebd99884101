#include "weft/task_group.h"

#include <cstdio>
#include <system_error>

#include "sched/waiting.h"
#include "thread/locals.h"

namespace weft {

bool TaskGroup::isHandlingCancellation() noexcept {
  try {
    throw;
  } catch (const std::system_error& error) {
    return error.code() == std::errc::operation_canceled;
  } catch (...) {
    return false;
  }
}

void TaskGroup::awaitTasksWhileUnwinding() noexcept {
  static constinit std::atomic<bool> hasSaid = false;
  if (running_.wait(std::chrono::seconds(1))) return;
  if (!hasSaid.exchange(true)) {
    std::fputs(
        "weft: an exception is leaving the scope of a weft::TaskGroup, and goes on when its tasks "
        "have ended; have each task pass its stop token to its waits\n",
        stderr);
  }
  running_.wait();
}

void TaskGroup::endTask() noexcept {
  detail::destroyLocals(detail::recordOfCaller());
  running_.done();
}

}  // namespace weft
