// Scenes in which workers wait for each other in memory. Locks are held across epoll_wait().
#include <linux/futex.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <threads.h>

#include <cerrno>
#include <cstdio>
#include <mutex>

#include "props.h"
#include "scene.h"

namespace weft::differential {
namespace {

// The attributes of a mutex, and the name of their combination.
struct MutexKind {
  const char* name;
  int type = PTHREAD_MUTEX_NORMAL;
  int protocol = PTHREAD_PRIO_NONE;
  int robustness = PTHREAD_MUTEX_STALLED;

  void initialize(pthread_mutex_t& mutex) const {
    pthread_mutexattr_t attributes;
    ::pthread_mutexattr_init(&attributes);
    ::pthread_mutexattr_settype(&attributes, type);
    ::pthread_mutexattr_setprotocol(&attributes, protocol);
    ::pthread_mutexattr_setrobust(&attributes, robustness);
    require(::pthread_mutex_init(&mutex, &attributes) == 0, "pthread_mutex_init");
  }
};

constexpr std::array<MutexKind, 7> kMutexKinds{
    {{"normal"},
     {"adaptive", PTHREAD_MUTEX_ADAPTIVE_NP},
     {"errorcheck", PTHREAD_MUTEX_ERRORCHECK},
     {"recursive", PTHREAD_MUTEX_RECURSIVE},
     {"inheriting", PTHREAD_MUTEX_ERRORCHECK, PTHREAD_PRIO_INHERIT},
     {"robust", PTHREAD_MUTEX_ERRORCHECK, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST},
     {"robust inheriting", PTHREAD_MUTEX_RECURSIVE, PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_ROBUST}}};

void contend(Stage& stage, const MutexKind& kind) {
  pthread_mutex_t mutex;
  kind.initialize(mutex);
  const bool knowsOwner =
      kind.type == PTHREAD_MUTEX_ERRORCHECK || kind.type == PTHREAD_MUTEX_RECURSIVE;
  const bool holderTries = stage.choose(2) == 0;
  stage.second.run([&] {
    noteError("holder",
              holderTries ? ::pthread_mutex_trylock(&mutex) : ::pthread_mutex_lock(&mutex));
  });
  if (knowsOwner) {
    stage.second.run([&] {
      const int error = ::pthread_mutex_lock(&mutex);
      noteError("holder again", error);
      if (error == 0) ::pthread_mutex_unlock(&mutex);
    });
    stage.first.run([&] { noteError("unlock by another", ::pthread_mutex_unlock(&mutex)); });
  }
  stage.first.run([&] {
    noteError("trylock", ::pthread_mutex_trylock(&mutex));
    const timespec deadline = deadlineIn(200'000);
    noteError("timedlock", ::pthread_mutex_timedlock(&mutex, &deadline));
  });
  stage.blockAndRelease([&] { noteError("waiter", ::pthread_mutex_lock(&mutex)); },
                        [&] { noteError("holder's unlock", ::pthread_mutex_unlock(&mutex)); });
  stage.first.run([&] { noteError("waiter's unlock", ::pthread_mutex_unlock(&mutex)); });
  noteError("destroy", ::pthread_mutex_destroy(&mutex));
}

void countTogether(Stage& stage, const MutexKind& kind) {
  pthread_mutex_t mutex;
  kind.initialize(mutex);
  long count = 0;
  for (Worker* worker : stage.all) {
    worker->start([&] {
      for (int round = 0; round < 300; ++round) {
        require(::pthread_mutex_lock(&mutex) == 0, "locking");
        const long seen = count;
        if (round % 100 == 0) ::usleep(100);
        count = seen + 1;
        require(::pthread_mutex_unlock(&mutex) == 0, "unlocking");
      }
    });
  }
  for (Worker* worker : stage.all) worker->finish();
  noteResult("count", count);
}

void outliveOwner(Stage& stage, const MutexKind& kind) {
  pthread_mutex_t mutex;
  kind.initialize(mutex);
  Worker owner("owner");
  owner.run([&] { noteError("owner", ::pthread_mutex_lock(&mutex)); });
  stage.first.start([&] {
    noteError("heir", ::pthread_mutex_lock(&mutex));
    noteError("consistent", ::pthread_mutex_consistent(&mutex));
    noteError("unlock", ::pthread_mutex_unlock(&mutex));
  });
  owner.stop();
  owner.join();
  stage.first.finish();
}

void awaitCondition(Stage& stage, const MutexKind& kind) {
  pthread_mutex_t mutex;
  kind.initialize(mutex);
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  bool isSet = false;
  stage.blockAndRelease(
      [&] {
        ::pthread_mutex_lock(&mutex);
        while (!isSet) require(::pthread_cond_wait(&condition, &mutex) == 0, "pthread_cond_wait");
        noteError("unlock after the wait", ::pthread_mutex_unlock(&mutex));
      },
      [&] {
        ::pthread_mutex_lock(&mutex);
        isSet = true;
        noteError("signal", ::pthread_cond_signal(&condition));
        ::pthread_mutex_unlock(&mutex);
      });
}

void readAndWrite(Stage& stage) {
  pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
  stage.second.run([&] { noteError("writer", ::pthread_rwlock_wrlock(&lock)); });
  stage.second.run([&] { noteError("writer reads", ::pthread_rwlock_rdlock(&lock)); });
  stage.second.run([&] { noteError("writer again", ::pthread_rwlock_wrlock(&lock)); });
  stage.first.run([&] {
    const timespec deadline = deadlineIn(200'000);
    noteError("timed reader", ::pthread_rwlock_timedrdlock(&lock, &deadline));
  });
  stage.blockAndRelease([&] { noteError("reader", ::pthread_rwlock_rdlock(&lock)); },
                        [&] { ::pthread_rwlock_unlock(&lock); });
  stage.second.start([&] { noteError("next writer", ::pthread_rwlock_wrlock(&lock)); });
  stage.first.run([&] { ::pthread_rwlock_unlock(&lock); });
  stage.second.finish();
  stage.second.run([&] { ::pthread_rwlock_unlock(&lock); });
}

void takeSpinLock(Stage& stage) {
  pthread_spinlock_t lock;
  ::pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
  stage.second.run([&] { ::pthread_spin_lock(&lock); });
  stage.blockAndRelease([&] { noteError("waiter", ::pthread_spin_lock(&lock)); },
                        [&] { ::pthread_spin_unlock(&lock); });
}

void awaitSemaphore(Stage& stage) {
  sem_t semaphore;
  ::sem_init(&semaphore, 0, 0);
  stage.blockAndRelease([&] { noteResult("sem_wait", ::sem_wait(&semaphore)); },
                        [&] { ::sem_post(&semaphore); });
}

void meetAtBarrier(Stage& stage) {
  pthread_barrier_t barrier;
  ::pthread_barrier_init(&barrier, nullptr, static_cast<unsigned>(stage.all.size()));
  std::atomic<int> chosen = 0;
  for (Worker* worker : stage.all) {
    worker->start([&] { chosen += ::pthread_barrier_wait(&barrier) != 0 ? 1 : 0; });
  }
  for (Worker* worker : stage.all) worker->finish();
  noteResult("serial threads", chosen);
}

void useC11(Stage& stage) {
  mtx_t mutex;
  cnd_t condition;
  ::mtx_init(&mutex, mtx_timed | mtx_recursive);
  ::cnd_init(&condition);
  stage.second.run([&] { noteResult("holder", ::mtx_lock(&mutex)); });
  stage.blockAndRelease([&] { noteResult("waiter", ::mtx_lock(&mutex)); },
                        [&] { noteResult("mtx_unlock", ::mtx_unlock(&mutex)); });
  bool isSet = false;
  stage.blockAndRelease(
      [&] {
        while (!isSet) ::cnd_wait(&condition, &mutex);
        noteResult("mtx_unlock after the wait", ::mtx_unlock(&mutex));
      },
      [&] {
        ::mtx_lock(&mutex);
        isSet = true;
        ::cnd_broadcast(&condition);
        ::mtx_unlock(&mutex);
      });
}

// The C library takes the locks in these two scenes without calling anything that can be wrapped.
void lockStream(Stage& stage) {
  FILE* stream = std::fopen("/dev/null", "we");
  stage.second.run([&] { ::flockfile(stream); });
  stage.blockAndRelease([&] { noteResult("fputc", std::fputc('x', stream)); },
                        [&] { ::funlockfile(stream); });
  std::fclose(stream);
}

void initializeOnce(Stage& stage) {
  std::once_flag once;
  const Channel channel;
  std::atomic<bool> hasBegun = false;
  stage.first.start([&] {
    std::call_once(once, [&] {
      hasBegun = true;
      noteResult("initializer", channel.receive());
    });
  });
  await("the initializer", [&] { return hasBegun.load(); });
  stage.second.start([&] { std::call_once(once, [] {}); });
  channel.send();
  stage.first.finish();
  stage.second.finish();
}

void waitOnFutex(Stage& stage) {
  std::atomic<int> word = 0;
  stage.blockAndRelease(
      [&] {
        while (word == 0) ::syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, nullptr);
        noteResult("changed word", ::syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, nullptr));
      },
      [&] {
        word = 1;
        ::syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
      });
}

// The word of such a futex holds its owner's id.
void lockInheritingFutex(Stage& stage) {
  std::atomic<int> word = 0;
  const auto call = [&](int operation) {
    return ::syscall(SYS_futex, &word, operation, 0, nullptr);
  };
  stage.second.run([&] { word = ::gettid(); });
  stage.blockAndRelease([&] { noteResult("lock", call(FUTEX_LOCK_PI_PRIVATE)); },
                        [&] { noteResult("unlock", call(FUTEX_UNLOCK_PI_PRIVATE)); });
  noteFact("the waiter owns it", (word & FUTEX_TID_MASK) == stage.first.tid());
  stage.first.run([&] { noteResult("waiter's unlock", call(FUTEX_UNLOCK_PI_PRIVATE)); });
}

}  // namespace

void addSynchronization(Scenes& scenes) {
  for (const MutexKind& kind : kMutexKinds) {
    const auto add = [&](const char* name, void (*play)(Stage&, const MutexKind&)) {
      scenes.push_back({std::string("mutex/") + kind.name + "/" + name,
                        [play, &kind](Stage& stage) { play(stage, kind); }});
    };
    add("contended", contend);
    add("counting", countTogether);
    add("condition", awaitCondition);
    if (kind.robustness == PTHREAD_MUTEX_ROBUST) add("owner ends", outliveOwner);
  }
  scenes.insert(scenes.end(), {{"sync/rwlock", readAndWrite},
                               {"sync/spin lock", takeSpinLock},
                               {"sync/semaphore", awaitSemaphore},
                               {"sync/barrier", meetAtBarrier},
                               {"sync/C11", useC11},
                               {"sync/flockfile", lockStream},
                               {"sync/once", initializeOnce},
                               {"sync/futex", waitOnFutex},
                               {"sync/inheriting futex", lockInheritingFutex}});

  const auto addLoop = [&](const std::string& name, void (*pause)(std::atomic<int>&)) {
    scenes.push_back({"sync/" + name, [=](Stage& stage) {
                        std::atomic<int> flag = 0;
                        stage.blockAndRelease(
                            [&] {
                              while (flag == 0) pause(flag);
                              noteResult("flag", flag);
                            },
                            [&] {
                              flag = 1;
                              flag.notify_all();
                            });
                      }});
  };
  addLoop("spinning", [](std::atomic<int>&) {});
  addLoop("sched_yield", [](std::atomic<int>&) { ::sched_yield(); });
  addLoop("thrd_yield", [](std::atomic<int>&) { ::thrd_yield(); });
  addLoop("atomic wait", [](std::atomic<int>& flag) { flag.wait(0); });
}

}  // namespace weft::differential
