#include "weft/task_group.h"

#include <system_error>

#include "sched/waiting.h"
#include "thread/locals.h"

namespace weft {
namespace {

// Whether the exception that is being handled says only that a call was cancelled.
bool isHandlingCancellation() {
  try {
    throw;
  } catch (const std::system_error& error) {
    return error.code() == std::errc::operation_canceled;
  } catch (...) {
    return false;
  }
}

}  // namespace

TaskGroup::TaskGroup(const std::stop_token& parent)
    : token_(source_.get_token()),
      exceptionsBefore_(std::uncaught_exceptions()),
      parentLink_(parent, PassOnStop{&source_}) {}

TaskGroup::~TaskGroup() noexcept(false) {
  if (std::uncaught_exceptions() > exceptionsBefore_) {
    source_.request_stop();
    running_.wait();
  } else {
    join();
  }
}

bool TaskGroup::join(Deadline deadline, const std::stop_token& stop) {
  if (!running_.wait(deadline, stop)) {
    source_.request_stop();
    running_.wait();
  }
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  return !token_.stop_requested();
}

void TaskGroup::requestStop() noexcept {
  // The tasks may end, and the owner destroy the group, before the request returns.
  std::stop_source(source_).request_stop();
}

void TaskGroup::fail() noexcept {
  if (token_.stop_requested() && isHandlingCancellation()) return;
  if (!hasFailed_.exchange(true, std::memory_order_relaxed)) error_ = std::current_exception();
  source_.request_stop();
}

void TaskGroup::endTask() noexcept {
  detail::destroyLocals(detail::recordOfCaller());
  running_.done();
}

}  // namespace weft
