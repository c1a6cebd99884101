#include "host/supervise/own_threads.h"

#include <link.h>
#include <malloc.h>

#include <atomic>
#include <csignal>
#include <span>

#include "host/launch/self_launch.h"
#include "host/profiles/process_limits.h"
#include "host/supervise/spare_threads.h"

namespace weft::host {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local bool isCreatingOwn = false;
[[gnu::tls_model("initial-exec")]] thread_local bool avoidsSpares = false;
std::atomic<bool> isMemoryLocked = false;
std::atomic<bool> hasPinnedThreads = false;

// The C library takes the room for thread-local storage out of a thread's stack.
std::size_t stackSize() {
  std::size_t size = std::size_t{256} * 1024;
  ::dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* total) {
        for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type != PT_TLS) continue;
          *static_cast<std::size_t*>(total) += segment.p_memsz + segment.p_align;
        }
        return 0;
      },
      &size);
  return size;
}

}  // namespace

bool createsOwnThreads() { return isCreatingOwn; }

int startOwnThread(void (*function)(), bool mayBeSpare) {
  // The C library's allocator reserves 64 MiB for each further thread that calls it, and that would
  // count against the server's limits. With this, new threads share the heaps that there are.
  if (isMemoryLocked || isAddressSpaceLimited()) ::mallopt(M_ARENA_MAX, 1);

  const auto run = [](void* start) -> void* {
    // A spare thread is detached already, and this then does nothing.
    ::pthread_detach(::pthread_self());
    isCreatingOwn = true;
    // The cores would inherit the CPUs that were meant for one of the server's threads.
    if (hasPinnedThreads) support::setAffinity(ownCpus());
    reinterpret_cast<void (*)()>(start)();
    return nullptr;
  };
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  isCreatingOwn = true;
  avoidsSpares = !mayBeSpare;
  pthread_t thread;
  const int error = ::pthread_create(&thread, nullptr, run, reinterpret_cast<void*>(function));
  isCreatingOwn = avoidsSpares = false;
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return error;
}

int createOwnThread(decltype(&pthread_create) create, pthread_t* thread, void* (*function)(void*),
                    void* argument) {
  if (!avoidsSpares && runOnSpareThread(thread, function, argument)) return 0;
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, stackSize());
  const int error = create(thread, &attributes, function, argument);
  ::pthread_attr_destroy(&attributes);
  return error;
}

void noteLockedMemory() { isMemoryLocked = true; }

void notePinnedThread() { hasPinnedThreads = true; }

}  // namespace weft::host
