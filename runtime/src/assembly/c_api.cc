#include <bit>
#include <cerrno>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>

#include "assembly/c_errors.h"
#include "io/blocking_calls.h"
#include "weft/c.h"
#include "weft/weft.h"

namespace {

using std::chrono::nanoseconds;
using weft::detail::fail;
using weft::detail::guarded;

static_assert(WEFT_EXCLUSIVE_CLASS == weft::kExclusiveClass &&
              WEFT_BACKGROUND_CLASS == weft::kBackgroundClass);

std::atomic<weft::Runtime*> startedRuntime{nullptr};

std::string& lastError() {
  static const weft::ThreadLocal<std::string> message;
  return *message;
}

template <typename Object, typename Storage>
Object& as(Storage* storage) {
  static_assert(sizeof(Object) <= sizeof(Storage) && alignof(Object) <= alignof(Storage));
  return *std::launder(reinterpret_cast<Object*>(storage));
}

// The C caller may reuse the storage as it is, so leave a fresh object there.
template <typename Object, typename Storage>
void destroy(Storage* storage) {
  std::destroy_at(&as<Object>(storage));
  *storage = {};
}

weft::ThreadId idOf(weft_thread thread) { return std::bit_cast<weft::ThreadId>(thread); }
int unlessTimedOut(bool succeeded) { return succeeded ? 0 : ETIMEDOUT; }
int unlessBusy(bool succeeded) { return succeeded ? 0 : EBUSY; }

}  // namespace

int weft::detail::fail(int number, const char* message) noexcept {
  try {
    lastError() = message;
  } catch (const std::bad_alloc&) {
    // The number still says what went wrong.
  }
  return number;
}

int weft_start() {
  return guarded(
      [] {
        // One that is replaced here was left behind by fork().
        startedRuntime.store(new weft::Runtime);
        return 0;
      },
      EBUSY);
}

int weft_stop() {
  if (weft::detail::keepsRuntimeAlive()) {
    return fail(EDEADLK,
                "weft_stop() waits for all user threads; call it from a plain thread, and not "
                "through weft_run_blocking()");
  }
  const std::unique_ptr<weft::Runtime> runtime(startedRuntime.exchange(nullptr));
  return runtime ? 0 : fail(EINVAL, "weft_stop() needs a weft_start() before it");
}

int weft_run(void (*main)(void*), void* argument) {
  return guarded(
      [&] {
        weft::run([&] { main(argument); });
        return 0;
      },
      EBUSY);
}

const char* weft_last_error() { return lastError().c_str(); }

int weft_create(weft_thread* thread, void (*function)(void*), void* argument) {
  return weft_create_with_class(thread, weft::kDefaultClass, function, argument, 0);
}

int weft_create_with_class(weft_thread* thread, int threadClass, void (*function)(void*),
                           void* argument, int64_t timeout) {
  return guarded([&] {
    const auto call = [=] { function(argument); };
    weft::ThreadId id;
    try {
      id = timeout <= 0 ? weft::createThreadWithClass(threadClass, call)
                        : weft::createThreadOrWait(call, threadClass, nanoseconds(timeout));
    } catch (const std::system_error& hopeless) {
      fail(EAGAIN, hopeless.what());
    }
    if (thread != nullptr) *thread = std::bit_cast<weft_thread>(id);
    return id ? 0 : EAGAIN;
  });
}

int weft_join(weft_thread thread, int64_t timeout) {
  return guarded([&] { return unlessTimedOut(weft::join(idOf(thread), nanoseconds(timeout))); });
}

weft_thread weft_self() { return std::bit_cast<weft_thread>(weft::thisThread()); }
int weft_equal(weft_thread a, weft_thread b) { return idOf(a) == idOf(b) ? 1 : 0; }
void weft_yield() { weft::yield(); }
int weft_block(int64_t timeout) { return unlessTimedOut(weft::block(nanoseconds(timeout))); }
void weft_signal(weft_thread thread) { weft::signal(idOf(thread)); }
void weft_sleep(int64_t duration) { weft::sleep(nanoseconds(duration)); }
void weft_set_name(const char* name) { weft::setThreadName(name != nullptr ? name : ""); }

void weft_report_latency(int64_t latency) { weft::reportLatency(nanoseconds(latency)); }

int weft_run_blocking(void (*function)(void*), void* argument) {
  return guarded([&] {
    weft::detail::runBlocking(function, argument);
    return 0;
  });
}

weft_key weft_key_create(void (*destroy)(void*)) { return {weft::detail::newLocalKey(), destroy}; }
void* weft_key_get(weft_key key) { return weft::detail::findLocal(key.id); }

int weft_key_set(weft_key key, void* value) {
  return guarded([&] {
    weft::detail::storeLocal(key.id, value, key.destroy);
    return 0;
  });
}

void weft_spin_lock_lock(weft_spin_lock* lock) { as<weft::SpinLock>(lock).lock(); }
int weft_spin_lock_try_lock(weft_spin_lock* lock) {
  return unlessBusy(as<weft::SpinLock>(lock).try_lock());
}
void weft_spin_lock_unlock(weft_spin_lock* lock) { as<weft::SpinLock>(lock).unlock(); }

void weft_mutex_lock(weft_mutex* mutex) { as<weft::Mutex>(mutex).lock(); }
int weft_mutex_try_lock(weft_mutex* mutex) { return unlessBusy(as<weft::Mutex>(mutex).try_lock()); }
int weft_mutex_lock_for(weft_mutex* mutex, int64_t timeout) {
  return unlessTimedOut(as<weft::Mutex>(mutex).try_lock_for(nanoseconds(timeout)));
}
void weft_mutex_unlock(weft_mutex* mutex) { as<weft::Mutex>(mutex).unlock(); }
void weft_mutex_destroy(weft_mutex* mutex) { destroy<weft::Mutex>(mutex); }

void weft_shared_mutex_lock(weft_shared_mutex* mutex) { as<weft::SharedMutex>(mutex).lock(); }
int weft_shared_mutex_try_lock(weft_shared_mutex* mutex) {
  return unlessBusy(as<weft::SharedMutex>(mutex).try_lock());
}
void weft_shared_mutex_unlock(weft_shared_mutex* mutex) { as<weft::SharedMutex>(mutex).unlock(); }
void weft_shared_mutex_lock_shared(weft_shared_mutex* mutex) {
  as<weft::SharedMutex>(mutex).lock_shared();
}
int weft_shared_mutex_try_lock_shared(weft_shared_mutex* mutex) {
  return unlessBusy(as<weft::SharedMutex>(mutex).try_lock_shared());
}
void weft_shared_mutex_unlock_shared(weft_shared_mutex* mutex) {
  as<weft::SharedMutex>(mutex).unlock_shared();
}
void weft_shared_mutex_destroy(weft_shared_mutex* mutex) { destroy<weft::SharedMutex>(mutex); }

int weft_condition_wait(weft_condition* condition, weft_mutex* mutex, int64_t timeout) {
  std::unique_lock lock(as<weft::Mutex>(mutex), std::adopt_lock);
  const bool notified = as<weft::ConditionVariable>(condition).waitFor(lock, nanoseconds(timeout));
  lock.release();
  return unlessTimedOut(notified);
}
void weft_condition_notify_one(weft_condition* condition) {
  as<weft::ConditionVariable>(condition).notifyOne();
}
void weft_condition_notify_all(weft_condition* condition) {
  as<weft::ConditionVariable>(condition).notifyAll();
}
void weft_condition_destroy(weft_condition* condition) {
  destroy<weft::ConditionVariable>(condition);
}

int weft_semaphore_acquire(weft_semaphore* semaphore, int64_t timeout) {
  return unlessTimedOut(as<weft::Semaphore>(semaphore).acquire(nanoseconds(timeout)));
}
void weft_semaphore_release(weft_semaphore* semaphore, size_t count) {
  as<weft::Semaphore>(semaphore).release(count);
}
void weft_semaphore_destroy(weft_semaphore* semaphore) { destroy<weft::Semaphore>(semaphore); }

void weft_wait_group_add(weft_wait_group* group, size_t count) {
  as<weft::WaitGroup>(group).add(count);
}
void weft_wait_group_done(weft_wait_group* group) { as<weft::WaitGroup>(group).done(); }
int weft_wait_group_wait(weft_wait_group* group, int64_t timeout) {
  return unlessTimedOut(as<weft::WaitGroup>(group).wait(nanoseconds(timeout)));
}
void weft_wait_group_destroy(weft_wait_group* group) { destroy<weft::WaitGroup>(group); }
