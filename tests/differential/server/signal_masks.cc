// Scenes about blocked and pending signals, and the calls that wait for them.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include <csetjmp>

#include "catcher.h"
#include "props.h"
#include "scene.h"

namespace weft::differential {
namespace {

using support::FileDescriptor;

void noteMask() { noteText("mask", textOf(currentMask())); }

void notePending() {
  sigset_t pending;
  ::sigpending(&pending);
  noteText("pending", textOf(pending));
}

// A mask lasts through epoll_wait(), and belongs to one worker.
void keepMask(Stage& stage, long (*set)(int, const sigset_t*, sigset_t*)) {
  sigset_t mask;
  ::sigemptyset(&mask);
  for (int count = 0; count < 8; ++count)
    ::sigaddset(&mask, static_cast<int>(1 + stage.choose(64)));
  if (stage.choose(4) == 0) ::sigfillset(&mask);
  sigset_t before;
  ::sigemptyset(&before);
  stage.first.run([&] { noteResult("set", set(SIG_SETMASK, &mask, &before)); });
  stage.first.run(noteMask);
  stage.second.run(noteMask);
  stage.first.run([&] { noteResult("invalid", set(-1, &mask, nullptr)); });
  stage.first.run([&] {
    set(SIG_SETMASK, &before, &mask);
    noteText("was", textOf(mask));
  });
  stage.first.run(noteMask);
}

// The handler runs before the call that unblocks its signal returns.
void unblockPending(Stage& stage) {
  const int number = stage.choose(2) == 0 ? SIGUSR1 : SIGRTMIN + 3;
  const Catcher catcher(number);
  stage.first.run([&] { changeMask(SIG_BLOCK, number); });
  stage.first.run([&] { ::raise(number); });
  stage.second.run([&] { ::pthread_sigqueue(stage.first.thread(), number, {5}); });
  stage.first.run(notePending);
  stage.second.run(notePending);
  stage.first.run([&] {
    noteResult("handled before", catcher.count());
    changeMask(SIG_UNBLOCK, number);
    noteResult("handled after", catcher.count());
    catcher.noteLast();
  });
}

// No thread that the server does not know of may take a signal that all of its own block.
void keepPendingForProcess(Stage& stage) {
  const Catcher catcher(SIGTERM);
  stage.onEveryWorker([] { changeMask(SIG_BLOCK, SIGTERM); });
  stage.first.run([] { ::kill(::getpid(), SIGTERM); });
  stage.second.run(notePending);
  stage.first.run([&] {
    changeMask(SIG_UNBLOCK, SIGTERM);
    catcher.noteLast();
  });
  stage.onEveryWorker([] { changeMask(SIG_UNBLOCK, SIGTERM); });
}

// `take` returns the number of the signal. That is sent before or after it begins to wait.
void takeSignal(Stage& stage, bool isForProcess, const std::function<long(const sigset_t&)>& take) {
  const sigset_t set = setOf(SIGUSR2);
  stage.onEveryWorker([] { changeMask(SIG_BLOCK, SIGUSR2); });
  const auto send = [&] {
    require((isForProcess ? ::sigqueue(::getpid(), SIGUSR2, {9})
                          : ::pthread_sigqueue(stage.first.thread(), SIGUSR2, {9})) == 0,
            "sending");
  };
  const auto receive = [&] { noteResult("took", take(set)); };
  if (stage.choose(2) == 0) {
    stage.second.run(send);
    stage.first.run(receive);
  } else {
    stage.blockAndRelease(receive, send);
  }
  stage.first.run(notePending);
  stage.onEveryWorker([] { changeMask(SIG_UNBLOCK, SIGUSR2); });
}

long readSignal(int fd) {
  signalfd_siginfo info{};
  if (::read(fd, &info, sizeof info) != sizeof info) return -1;
  noteResult("value", info.ssi_int);
  return info.ssi_signo;
}

// The descriptor is in the instance on which the worker always waits, as in a real event loop.
long takeThroughEpoll(const sigset_t& set) {
  const FileDescriptor signals(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  epoll_event event{.events = EPOLLIN};
  const int epoll = Worker::current()->epoll();
  ::epoll_ctl(epoll, EPOLL_CTL_ADD, signals.get(), &event);
  noteResult("epoll_wait", ::epoll_wait(epoll, &event, 1, -1));
  const long number = readSignal(signals.get());
  ::epoll_ctl(epoll, EPOLL_CTL_DEL, signals.get(), nullptr);
  return number;
}

// These calls unblock a signal only while they wait, so it cannot come too early for them.
void waitWithMask(Stage& stage, const std::function<int(const sigset_t*)>& wait) {
  const Catcher catcher(SIGUSR1, SA_RESTART);
  const sigset_t during = setOf(SIGHUP);
  stage.first.run([] { changeMask(SIG_BLOCK, SIGUSR1); });
  stage.blockAndRelease(
      [&] {
        noteResult("wait", wait(&during));
        catcher.noteLast();
        noteMask();
      },
      [&] { ::pthread_kill(stage.first.thread(), SIGUSR1); });
  stage.first.run([] { changeMask(SIG_UNBLOCK, SIGUSR1); });
}

void jumpWithMask(Stage& stage) {
  stage.first.run([] { changeMask(SIG_BLOCK, SIGHUP); });
  stage.first.run([] {
    sigjmp_buf place;
    if (sigsetjmp(place, 1) == 0) {
      changeMask(SIG_BLOCK, SIGUSR1);
      siglongjmp(place, 1);
    }
    noteMask();
  });
  stage.first.run(noteMask);
  stage.first.run([] { changeMask(SIG_UNBLOCK, SIGHUP); });
}

// Some servers leave their handler by a jump to the top of the event loop.
void jumpOutOfWait(Stage& stage) {
  static sigjmp_buf place;
  std::atomic<bool> isSet = false;
  std::signal(SIGUSR1, [](int) { siglongjmp(place, 1); });
  stage.first.start([&] {
    epoll_event event{};
    if (sigsetjmp(place, 1) == 0) {
      isSet = true;
      noteResult("epoll_wait returned", ::epoll_wait(stage.first.epoll(), &event, 1, -1));
    }
    noteMask();
  });
  await("sigsetjmp", [&] { return isSet.load(); });
  ::pthread_kill(stage.first.thread(), SIGUSR1);
  stage.first.finish();
  stage.first.run(noteMask);
  std::signal(SIGUSR1, SIG_DFL);
}

}  // namespace

void addSignalMasks(Scenes& scenes) {
  const auto addSetter = [&](const std::string& name,
                             long (*set)(int, const sigset_t*, sigset_t*)) {
    scenes.push_back({"mask/" + name, [=](Stage& stage) { keepMask(stage, set); }});
  };
  addSetter("pthread_sigmask", [](int how, const sigset_t* set, sigset_t* old) -> long {
    return ::pthread_sigmask(how, set, old);
  });
  addSetter("sigprocmask", [](int how, const sigset_t* set, sigset_t* old) -> long {
    return ::sigprocmask(how, set, old);
  });
  addSetter("SYS_rt_sigprocmask", [](int how, const sigset_t* set, sigset_t* old) {
    return ::syscall(SYS_rt_sigprocmask, how, set, old, _NSIG / 8);
  });

  const auto addTaker = [&](const std::string& name, long (*take)(const sigset_t&)) {
    scenes.push_back(
        {"take/thread's/" + name, [=](Stage& stage) { takeSignal(stage, false, take); }});
    scenes.push_back(
        {"take/process's/" + name, [=](Stage& stage) { takeSignal(stage, true, take); }});
  };
  addTaker("sigwait", [](const sigset_t& set) -> long {
    int number = 0;
    return ::sigwait(&set, &number) == 0 ? number : 0;
  });
  addTaker("sigwaitinfo", [](const sigset_t& set) -> long {
    siginfo_t info{};
    // The kernel ends this call with EINTR at any stray wake-up.
    const long number = TEMP_FAILURE_RETRY(::sigwaitinfo(&set, &info));
    noteSignal(info);
    return number;
  });
  addTaker("signalfd", [](const sigset_t& set) {
    return readSignal(FileDescriptor(::signalfd(-1, &set, SFD_CLOEXEC)).get());
  });
  addTaker("signalfd in epoll", takeThroughEpoll);

  const auto addWait = [&](const std::string& name, int (*wait)(const sigset_t*)) {
    scenes.push_back({"mask/" + name, [=](Stage& stage) { waitWithMask(stage, wait); }});
  };
  addWait("sigsuspend", [](const sigset_t* mask) { return ::sigsuspend(mask); });
  addWait("ppoll", [](const sigset_t* mask) { return ::ppoll(nullptr, 0, nullptr, mask); });
  addWait("pselect", [](const sigset_t* mask) {
    return ::pselect(0, nullptr, nullptr, nullptr, nullptr, mask);
  });
  addWait("epoll_pwait", [](const sigset_t* mask) {
    epoll_event event{};
    return ::epoll_pwait(Worker::current()->epoll(), &event, 1, -1, mask);
  });

  scenes.insert(scenes.end(), {{"mask/pending for a thread", unblockPending},
                               {"mask/pending for the process", keepPendingForProcess},
                               {"mask/sigsetjmp", jumpWithMask},
                               {"mask/jump out of epoll_wait", jumpOutOfWait}});
}

}  // namespace weft::differential
