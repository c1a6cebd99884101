#include "weft/task_group.h"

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

void TaskGroup::endTask() noexcept {
  detail::destroyLocals(detail::recordOfCaller());
  running_.done();
}

}  // namespace weft
