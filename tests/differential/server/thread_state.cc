// Scenes about what a thread knows of itself, and what others can learn of it.
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cfenv>

#include "props.h"
#include "scene.h"
#include "support/files.h"
#include "support/text.h"

namespace weft::differential {
namespace {

void knowItself(Stage& stage) {
  Worker& worker = stage.first;
  worker.run([&] { noteFact("gettid", ::gettid() == worker.tid()); });
  worker.run([&] { noteFact("SYS_gettid", ::syscall(SYS_gettid) == worker.tid()); });
  worker.run([&] {
    noteFact("is the main thread", ::gettid() == ::getpid());
    noteFact("pthread_self", ::pthread_equal(::pthread_self(), worker.thread()) != 0);
    noteFact("thread-local", Worker::current() == &worker);
  });
}

std::string nameOf(pthread_t thread) {
  std::array<char, 16> name{};
  ::pthread_getname_np(thread, name.data(), name.size());
  return name.data();
}

void rename(Stage& stage, Worker& namer, int (*setName)(pthread_t, const char*)) {
  const Worker& worker = stage.first;
  const std::string before = nameOf(worker.thread());
  const std::string name = "name " + std::to_string(stage.choose(1000));
  namer.run([&] { noteResult("set", setName(worker.thread(), name.c_str())); });
  stage.first.run([] { noteText("its own view", nameOf(::pthread_self())); });
  stage.first.run([] {
    std::array<char, 16> own{};
    ::prctl(PR_GET_NAME, own.data());
    noteText("PR_GET_NAME", own.data());
  });
  stage.second.run([&] {
    noteText("another's view", nameOf(worker.thread()));
    noteText("the other's name", nameOf(::pthread_self()));
  });
  const auto shown = support::readFile("/proc/self/task/" + std::to_string(worker.tid()) + "/comm");
  noteText("in /proc", std::string(support::trim(shown.value_or(""))));
  ::pthread_setname_np(worker.thread(), before.c_str());
}

// Each function gives the nanoseconds of CPU time that a worker has used.
using CpuTime = long (*)(const Worker&);

long byClockOfThread(const Worker& worker) {
  clockid_t clock{};
  require(::pthread_getcpuclockid(worker.thread(), &clock) == 0, "pthread_getcpuclockid");
  return nanosecondsOn(clock);
}

long byUsage(const Worker& /*worker*/) {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * kSecond +
         (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

// The time grows while the worker runs, and never falls, wherever it goes in between.
void useCpuTime(Stage& stage, CpuTime timeOf) {
  long last = 0;
  bool hasFallen = false;
  const auto read = [&] {
    const long now = timeOf(stage.first);
    hasFallen = hasFallen || now < last;
    return last = now;
  };
  for (int round = 0; round < 3; ++round) {
    stage.first.run([&] {
      const long goal = read() + 200'000;
      while (read() < goal) {
      }
      ::usleep(1);
      read();
    });
    stage.second.run([] {});
  }
  noteFact("fell", hasFallen);
}

// A watchdog reads the clock of a thread that does not return to its loop.
void watchCpuTime(Stage& stage) {
  std::atomic<bool> isSeen = false;
  long own = 0;
  stage.first.run([&] { own = nanosecondsOn(CLOCK_THREAD_CPUTIME_ID); });
  noteFact("behind its own reading", byClockOfThread(stage.first) < own);
  stage.first.start([&] { spinUntil(isSeen); });
  await("the growth of a thread's CPU time",
        [&] { return byClockOfThread(stage.first) > own + 500'000; });
  isSeen = true;
  stage.first.finish();
}

void countCpus(Stage& stage) {
  cpu_set_t cpus;
  stage.first.run([&] {
    ::sched_getaffinity(0, sizeof cpus, &cpus);
    noteResult("sched_getaffinity", CPU_COUNT(&cpus));
    noteFact("it runs on one of them", CPU_ISSET(::sched_getcpu(), &cpus));
  });
  stage.first.run([&] {
    ::pthread_getaffinity_np(::pthread_self(), sizeof cpus, &cpus);
    noteResult("pthread_getaffinity_np", CPU_COUNT(&cpus));
  });
  stage.first.run([&] {
    CPU_ZERO(&cpus);
    ::syscall(SYS_sched_getaffinity, 0, sizeof cpus, &cpus);
    noteResult("SYS_sched_getaffinity", CPU_COUNT(&cpus));
  });
  stage.first.run([] { noteResult("online", ::sysconf(_SC_NPROCESSORS_ONLN)); });
}

void noteScheduling() {
  noteResult("policy", ::sched_getscheduler(0));
  noteText("nice", std::to_string(::getpriority(PRIO_PROCESS, 0)));
  noteResult("timer slack", ::prctl(PR_GET_TIMERSLACK));
}

// The change must last through epoll_wait(), and reach no other worker.
void changeOwn(Stage& stage, int (*change)(), void (*observe)()) {
  Worker changed("changed");
  changed.run([&] { noteResult("change", change()); });
  changed.run(observe);
  stage.first.run(observe);
  changed.run(observe);
}

int pinToFirstCpu() {
  cpu_set_t cpus;
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  int first = 0;
  while (!CPU_ISSET(first, &cpus)) ++first;
  CPU_ZERO(&cpus);
  CPU_SET(first, &cpus);
  return ::sched_setaffinity(0, sizeof cpus, &cpus);
}

void noteCpuCount() {
  cpu_set_t cpus;
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  noteResult("CPUs", CPU_COUNT(&cpus));
}

void keepLocals(Stage& stage) {
  thread_local unsigned local = 0;
  pthread_key_t key{};
  ::pthread_key_create(&key, nullptr);
  for (Worker* worker : {&stage.first, &stage.second}) {
    const unsigned value = stage.choose(1000);
    worker->run([&] {
      local = value;
      ::pthread_setspecific(key, worker);
    });
  }
  for (Worker* worker : {&stage.first, &stage.second}) {
    worker->run([&] {
      noteResult("thread_local", local);
      noteFact("specific", ::pthread_getspecific(key) == worker);
      errno = ERANGE;
      ::usleep(1);
      changeMask(SIG_UNBLOCK, SIGHUP);
      ::sched_yield();
      noteError("errno after calls that succeed", errno);
    });
  }
  ::pthread_key_delete(key);
}

}  // namespace

void addThreadState(Scenes& scenes) {
  const auto addClock = [&](const std::string& name, CpuTime timeOf) {
    scenes.push_back({"self/" + name, [=](Stage& stage) { useCpuTime(stage, timeOf); }});
  };
  addClock("CLOCK_THREAD_CPUTIME_ID",
           [](const Worker&) { return nanosecondsOn(CLOCK_THREAD_CPUTIME_ID); });
  addClock("pthread_getcpuclockid", byClockOfThread);
  addClock("RUSAGE_THREAD", byUsage);

  const auto addChange = [&](const std::string& name, int (*change)(), void (*observe)()) {
    scenes.push_back({"self/" + name, [=](Stage& stage) { changeOwn(stage, change, observe); }});
  };
  addChange(
      "nice", [] { return ::nice(3); }, noteScheduling);
  addChange(
      "setpriority", [] { return ::setpriority(PRIO_PROCESS, 0, 5); }, noteScheduling);
  addChange(
      "PR_SET_TIMERSLACK", [] { return ::prctl(PR_SET_TIMERSLACK, 1234); }, noteScheduling);
  addChange(
      "sched_setscheduler",
      [] {
        const sched_param none{};
        return ::sched_setscheduler(0, SCHED_BATCH, &none);
      },
      noteScheduling);
  addChange("sched_setaffinity", pinToFirstCpu, noteCpuCount);
  addChange(
      "fesetround", [] { return std::fesetround(FE_UPWARD); },
      [] { noteResult("rounding", std::fegetround()); });
  addChange(
      "unshare", [] { return ::unshare(CLONE_FS) == 0 ? ::chdir("/proc") : -1; },
      [] { noteResult("finds loadavg", ::access("loadavg", F_OK)); });

  scenes.insert(scenes.end(),
                {{"self/ids", knowItself},
                 {"self/pthread_setname_np",
                  [](Stage& stage) { rename(stage, stage.first, ::pthread_setname_np); }},
                 {"self/named by another",
                  [](Stage& stage) { rename(stage, stage.second, ::pthread_setname_np); }},
                 {"self/PR_SET_NAME",
                  [](Stage& stage) {
                    rename(stage, stage.first,
                           [](pthread_t, const char* name) { return ::prctl(PR_SET_NAME, name); });
                  }},
                 {"self/watched CPU time", watchCpuTime},
                 {"self/CPUs", countCpus},
                 {"self/scheduling", [](Stage& stage) { stage.first.run(noteScheduling); }},
                 {"self/thread-locals", keepLocals}});
}

}  // namespace weft::differential
