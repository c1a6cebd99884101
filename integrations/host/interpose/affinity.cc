// The calls that read or set the CPUs of a thread.
//
// The arbiter narrows a process's cpuset whenever it empties a core. Programs size their pools by
// their affinity, so a thread is told the CPUs that it would have without the arbiter.

#include "host/interpose/affinity.h"

#include <unistd.h>

#include <cerrno>

#include "host/interpose/wrapping.h"
#include "host/launch/self_launch.h"
#include "host/supervise/hosting_state.h"
#include "host/supervise/own_threads.h"
#include "host/worker/workers.h"

namespace weft::host {
namespace {

// A thread, by its handle, or by its id with 0 for the caller.
struct Target {
  bool is(const Worker& worker) const {
    if (handle) return worker.handle() == *handle;
    return id == 0 ? &worker == Worker::current() : worker.id() == id;
  }

  std::optional<pthread_t> handle;
  pid_t id = 0;
};

// Weft's own threads, and the host library before main(), get the kernel's answers.
bool mayPretend() {
  return Worker::current() != nullptr && !hasHostingEnded() && Workers::all().isOwnProcess();
}

// The first call of ownCpus() may take time, so it is made here and not under the workers' lock.
bool isPretending() {
  if (!mayPretend()) return false;
  const int error = errno;
  const support::CpuList& cpus = ownCpus();
  errno = error;
  return !cpus.empty() && cpus.back() < CPU_SETSIZE;
}

// Those of the process's CPUs that are in `set`, or all of them without one.
cpu_set_t ownCpusIn(std::size_t size, const cpu_set_t* set) {
  cpu_set_t result{};
  for (const int cpu : ownCpus()) {
    if (set == nullptr || CPU_ISSET_S(cpu, size, set)) CPU_SET(cpu, &result);
  }
  return result;
}

// Adds to the kernel's answer the CPUs that the arbiter may have taken from it.
void widen(const Target& target, std::size_t size, cpu_set_t* set) {
  if (!isPretending()) return;
  std::optional<cpu_set_t> cpus;
  Workers::all().forEach([&](Worker& worker) {
    if (target.is(worker)) cpus = worker.view().affinity.value_or(ownCpusIn(0, nullptr));
  });
  for (const int cpu : ownCpus()) {
    if (cpus && CPU_ISSET(cpu, &*cpus)) CPU_SET_S(cpu, size, set);
  }
}

// Takes the kernel's error number, or 0, and returns the one to report. The kernel refuses a set
// whose CPUs the arbiter has all taken. The thread then stays where it is.
int noteChoice(const Target& target, std::size_t size, const cpu_set_t* set, int error) {
  if ((error != 0 && error != EINVAL) || !isPretending()) return error;
  const cpu_set_t chosen = ownCpusIn(size, set);
  if (error != 0 && CPU_COUNT(&chosen) == 0) return error;
  notePinnedThread();
  Workers::all().forEach([&](Worker& worker) {
    if (!target.is(worker)) return;
    worker.view().affinity = chosen;
    error = 0;
  });
  return error;
}

}  // namespace

void widenAffinity(pid_t id, std::size_t size, cpu_set_t* set) { widen({.id = id}, size, set); }

int afterSettingAffinity(pid_t id, std::size_t size, const cpu_set_t* set, long result) {
  const int error = noteChoice({.id = id}, size, set, result == 0 ? 0 : errno);
  if (error == 0) return 0;
  errno = error;
  return -1;
}

std::optional<cpu_set_t> affinityOfNewThread(const pthread_attr_t* attributes) {
  std::optional<cpu_set_t> result;
  if (!mayPretend()) return result;
  // Attributes without an affinity give a full set.
  if (cpu_set_t set; attributes != nullptr &&
                     ::pthread_attr_getaffinity_np(attributes, sizeof set, &set) == 0 &&
                     CPU_COUNT(&set) != CPU_SETSIZE && isPretending()) {
    notePinnedThread();
    return ownCpusIn(sizeof set, &set);
  }
  Workers::all().forEach([&](Worker& worker) {
    if (&worker == Worker::current()) result = worker.view().affinity;
  });
  return result;
}

}  // namespace weft::host

using weft::host::Departure;
using weft::host::noteChoice;
using weft::host::returnToKernelThread;
using weft::host::widen;

#pragma GCC visibility push(default)
extern "C" {

int sched_getaffinity(pid_t id, size_t size, cpu_set_t* set) noexcept {
  returnToKernelThread(Departure::kThread);
  const int result = WEFT_NEXT(sched_getaffinity)(id, size, set);
  if (result == 0) widen({.id = id}, size, set);
  return result;
}

int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t* set) noexcept {
  const int error = WEFT_NEXT(pthread_getaffinity_np)(thread, size, set);
  if (error == 0) widen({.handle = thread}, size, set);
  return error;
}

int sched_setaffinity(pid_t id, size_t size, const cpu_set_t* set) noexcept {
  returnToKernelThread(Departure::kThread);
  const int result = WEFT_NEXT(sched_setaffinity)(id, size, set);
  return weft::host::afterSettingAffinity(id, size, set, result);
}

int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t* set) noexcept {
  const int error = WEFT_NEXT(pthread_setaffinity_np)(thread, size, set);
  return noteChoice({.handle = thread}, size, set, error);
}

// The C library reads this from memory that the kernel keeps for the thread's own kernel thread.
int sched_getcpu() noexcept {
  if (weft::host::Worker::onCore() == nullptr) return WEFT_NEXT(sched_getcpu)();
  unsigned cpu = 0;
  return ::getcpu(&cpu, nullptr) == 0 ? static_cast<int>(cpu) : -1;
}

}  // extern "C"
#pragma GCC visibility pop
