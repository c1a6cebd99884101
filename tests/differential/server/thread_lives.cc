// Scenes in which threads start, end and are cancelled.
#include <sched.h>
#include <sys/prctl.h>
#include <threads.h>

#include <thread>

#include "props.h"
#include "scene.h"

namespace weft::differential {
namespace {

// Sets a flag as it is destroyed, which shows that a stack was unwound or a thread has ended.
struct Witness {
  ~Witness() { *flag = true; }
  std::atomic<bool>* flag = nullptr;
};

// With no `turn`, the victim is cancelled in its epoll_wait().
void cancel(Stage& stage, const Worker::Turn& turn) {
  std::atomic<bool> unwound = false;
  std::atomic<bool> destroyed = false;
  Worker victim("victim");
  victim.run([&] {
    thread_local Witness witness;
    witness.flag = &destroyed;
  });
  if (turn) {
    victim.start([&] {
      const Witness witness{&unwound};
      turn();
    });
  }
  stage.first.run([&] { noteError("pthread_cancel", ::pthread_cancel(victim.thread())); });
  noteFact("cancelled", victim.join() == PTHREAD_CANCELED);
  noteFact("unwound", unwound);
  noteFact("thread-locals destroyed", destroyed);
}

void cancelInRead(Stage& stage) {
  const Channel channel;
  cancel(stage, [&] { channel.receive(); });
}

void cancelInCondition(Stage& stage) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  cancel(stage, [&] {
    ::pthread_mutex_lock(&mutex);
    while (true) ::pthread_cond_wait(&condition, &mutex);
  });
  noteError("the victim took the mutex again", ::pthread_mutex_trylock(&mutex));
}

// The unwinder can leave this function from any instruction, since it has nothing to destroy.
[[gnu::noinline]] void spinCancellably() {
  ::pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
  spinUntil(std::atomic<bool>(false));
}

void cancelWhileDisabled(Stage& stage) {
  Worker victim("victim");
  victim.run([] { ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr); });
  stage.first.run([&] { ::pthread_cancel(victim.thread()); });
  victim.run([] { noteResult("it still sleeps", ::usleep(1)); });
  victim.start([] { ::pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr); });
  noteFact("cancelled", victim.join() == PTHREAD_CANCELED);
}

void exitThread(void (*exit)()) {
  std::atomic<bool> unwound = false;
  Worker leaver("leaver");
  leaver.start([&] {
    const Witness witness{&unwound};
    exit();
  });
  noteResult("result", reinterpret_cast<long>(leaver.join()));
  noteFact("unwound", unwound);
}

// Returns the notes of a new thread about what it has inherited.
std::string describeThread() {
  std::array<char, 16> name{};
  ::prctl(PR_GET_NAME, name.data());
  noteText("name", name.data());
  noteText("mask", textOf(currentMask()));
  noteResult("policy", ::sched_getscheduler(0));
  noteResult("timer slack", ::prctl(PR_GET_TIMERSLACK));
  cpu_set_t cpus;
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  noteResult("CPUs", CPU_COUNT(&cpus));
  return takeNotes();
}

void inherit(Stage& stage, const std::function<void(std::string&)>& createAndJoin) {
  std::string notes;
  stage.first.run([] { changeMask(SIG_BLOCK, SIGHUP); });
  stage.first.run([&] { createAndJoin(notes); });
  addNotes(notes);
  stage.first.run([] { changeMask(SIG_UNBLOCK, SIGHUP); });
}

void createC11Thread(std::string& notes) {
  const auto body = [](void* into) {
    *static_cast<std::string*>(into) = describeThread();
    return 5;
  };
  thrd_t thread{};
  int result = 0;
  require(::thrd_create(&thread, body, &notes) == thrd_success, "thrd_create");
  ::thrd_join(thread, &result);
  noteResult("result", result);
}

void joinBlockedThread(Stage& stage) {
  const Channel channel;
  std::thread thread([&] { channel.receive(); });
  stage.blockAndRelease(
      [&] {
        thread.join();
        noteFact("joined", true);
      },
      [&] { channel.send(); });
}

}  // namespace

void addThreadLives(Scenes& scenes) {
  const auto addCancel = [&](const std::string& name, const Worker::Turn& turn) {
    scenes.push_back({"cancel/" + name, [=](Stage& stage) { cancel(stage, turn); }});
  };
  addCancel("epoll_wait", nullptr);
  addCancel("sleep", [] {
    while (true) ::sleep(kForever);
  });
  addCancel("pthread_testcancel", [] {
    while (true) ::pthread_testcancel();
  });
  addCancel("asynchronous", spinCancellably);
  scenes.insert(
      scenes.end(),
      {{"cancel/read", cancelInRead},
       {"cancel/condition", cancelInCondition},
       {"cancel/disabled", cancelWhileDisabled},
       {"thread/pthread_exit", [](Stage&) { exitThread([] { ::pthread_exit(nullptr); }); }},
       {"thread/thrd_exit", [](Stage&) { exitThread([] { ::thrd_exit(3); }); }},
       {"thread/pthread_create",
        [](Stage& stage) {
          inherit(stage, [](std::string& notes) {
            std::thread([&] { notes = describeThread(); }).join();
          });
        }},
       {"thread/thrd_create", [](Stage& stage) { inherit(stage, createC11Thread); }},
       {"thread/pthread_join", joinBlockedThread}});
}

}  // namespace weft::differential
