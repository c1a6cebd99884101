// Scenes in which a worker causes a signal to itself. The handler must have run when it goes on.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include <csetjmp>
#include <cstdlib>

#include "broken_pipes.h"
#include "catcher.h"
#include "props.h"
#include "scene.h"

namespace weft::differential {
namespace {

void catchOwn(Stage& stage, int number, const std::function<long()>& cause) {
  const int flags = std::array<int, 4>{0, SA_ONSTACK, SA_NODEFER,
                                       static_cast<int>(SA_RESETHAND)}[stage.choose(4)];
  const Catcher catcher(number, flags);
  stage.first.run([&] {
    noteResult("call", cause());
    noteResult("handled", catcher.count());
    catcher.noteLast();
  });
  struct sigaction action = {};
  ::sigaction(number, nullptr, &action);
  noteFact("the handler is gone", action.sa_handler == SIG_DFL);
  noteResult("flags", action.sa_flags & (SA_ONSTACK | SA_NODEFER | SA_RESTART));
}

void blockBrokenPipe(Stage& stage, const BrokenWrite& write) {
  const sigset_t pipe = setOf(SIGPIPE);
  const timespec now{};
  stage.first.run([] { changeMask(SIG_BLOCK, SIGPIPE); });
  stage.first.run([&] { noteResult("call", write()); });
  // This would end the process if the signal had been left on a thread that the two share.
  stage.second.run([] {});
  stage.first.run([&] {
    noteResult("pending", ::sigtimedwait(&pipe, nullptr, &now));
    changeMask(SIG_UNBLOCK, SIGPIPE);
  });
}

void ignoreBrokenPipe(Stage& stage) {
  std::signal(SIGPIPE, SIG_IGN);
  for (const BrokenWrite& write : kBrokenWrites) {
    stage.first.run([&] { noteResult(write.name, write()); });
  }
  std::signal(SIGPIPE, SIG_DFL);
}

// What the handler of a fault needs, and what it leaves.
struct Fault {
  sigjmp_buf escape;
  char* page = nullptr;
  bool mends = false;
  const Worker* worker = nullptr;
  void* address = nullptr;
  bool onSignalStack = false;
} fault;

void handleFault(int /*number*/, siginfo_t* info, void* /*context*/) {
  fault.worker = Worker::current();
  fault.address = info->si_addr;
  fault.onSignalStack = fault.worker->isOnSignalStack(__builtin_frame_address(0));
  if (!fault.mends) siglongjmp(fault.escape, 1);
  ::mprotect(fault.page, 1, PROT_READ | PROT_WRITE);
}

void surviveFault(Worker& worker, int number, int flags, const Worker::Turn& cause) {
  struct sigaction action = {};
  action.sa_sigaction = handleFault;
  action.sa_flags = SA_SIGINFO | flags;
  ::sigaction(number, &action, nullptr);
  fault.worker = nullptr;
  worker.run([&] {
    if (sigsetjmp(fault.escape, 1) == 0) cause();
    noteFact("the worker handled it", fault.worker == &worker);
    noteFact("on its signal stack", fault.onSignalStack);
    noteText("mask", textOf(currentMask()));
  });
  worker.run([] { noteText("later mask", textOf(currentMask())); });
  std::signal(number, SIG_DFL);
}

void touchProtectedPage(Stage& stage, bool mends) {
  fault.page =
      static_cast<char*>(::mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  fault.mends = mends;
  surviveFault(stage.first, SIGSEGV, stage.choose(2) == 0 ? SA_ONSTACK : 0,
               [] { *static_cast<volatile char*>(fault.page) = 1; });
  noteFact("at the page", fault.address == fault.page);
  ::munmap(fault.page, 1);
  fault.mends = false;
}

[[gnu::noinline]] int descend(const volatile char* above) {
  std::array<volatile char, 2048> frame;
  frame[0] = *above;
  return frame[0] != 0 ? descend(frame.data()) + frame[0] : 0;
}

void overflowStack(Stage& /*stage*/) {
  // The main thread's stack may have no limit.
  Worker worker("deep");
  surviveFault(worker, SIGSEGV, SA_ONSTACK, [] {
    const volatile char start = 1;
    noteResult("returned", descend(&start));
  });
}

void changeSignalStack(Stage& stage) {
  const Catcher catcher(SIGUSR1, SA_ONSTACK);
  const stack_t disabled{.ss_flags = SS_DISABLE};
  stack_t before{};
  const auto observe = [&] {
    stack_t now{};
    ::sigaltstack(nullptr, &now);
    noteFact("has its own stack", Worker::current()->isOnSignalStack(now.ss_sp));
    ::raise(SIGUSR1);
    catcher.noteLast();
  };
  stage.first.run([&] { noteResult("disable", ::sigaltstack(&disabled, &before)); });
  stage.first.run(observe);
  stage.second.run(observe);
  stage.first.run([&] { noteResult("enable", ::sigaltstack(&before, nullptr)); });
  stage.first.run(observe);
}

// A profiler's or a watchdog's timer counts the time for which the worker runs.
void runOutOfCpuTime(Stage& stage) {
  const Catcher catcher(SIGXCPU);
  timer_t timer{};
  stage.first.run([&] {
    sigevent event{.sigev_signo = SIGXCPU, .sigev_notify = SIGEV_THREAD_ID};
    event._sigev_un._tid = ::gettid();
    noteResult("timer_create", ::timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer));
  });
  stage.first.run([&] {
    const itimerspec soon{.it_value = {0, 500'000}};
    ::timer_settime(timer, 0, &soon, nullptr);
    spinUntil(catcher.count());
    catcher.noteLast();
  });
  ::timer_delete(timer);
}

// A worker that is blocked uses no CPU time, so nothing may cut its call short on a timer's
// account.
void blockBesideCpuTimer(Stage& stage) {
  timer_t timer{};
  sigevent event{.sigev_notify = SIGEV_NONE};
  stage.first.run(
      [&] { noteResult("timer_create", ::timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer)); });
  const Channel channel(Channel::kSocket);
  const std::string text(1'000'000, 'x');
  stage.first.start([&] {
    noteResult("send", ::send(channel.out.get(), text.data(), text.size(), 0));
    ::shutdown(channel.out.get(), SHUT_WR);
  });
  // The host library takes a turn of 20 ms for a long one.
  ::usleep(50'000);
  std::string got(text.size(), ' ');
  noteResult("received", ::recv(channel.in.get(), got.data(), got.size(), MSG_WAITALL));
  stage.first.finish();
  ::timer_delete(timer);
}

}  // namespace

void addOwnSignals(Scenes& scenes) {
  const auto add = [&](const std::string& name, int number, const std::function<long()>& cause) {
    scenes.push_back({"own/" + name, [=](Stage& stage) { catchOwn(stage, number, cause); }});
  };
  add("raise", SIGUSR1, [] { return ::raise(SIGUSR1); });
  add("pthread_kill", SIGUSR1, [] { return ::pthread_kill(::pthread_self(), SIGUSR1); });
  add("tgkill", SIGUSR1, [] { return ::tgkill(::getpid(), ::gettid(), SIGUSR1); });
  add("SYS_tkill", SIGUSR1, [] { return ::syscall(SYS_tkill, ::syscall(SYS_gettid), SIGUSR1); });
  for (const BrokenWrite& write : kBrokenWrites) {
    add(std::string("SIGPIPE handled/") + write.name, SIGPIPE, write);
    scenes.push_back({std::string("own/SIGPIPE blocked/") + write.name,
                      [&](Stage& stage) { blockBrokenPipe(stage, write); }});
  }
  scenes.insert(scenes.end(),
                {{"own/SIGPIPE ignored", ignoreBrokenPipe},
                 {"own/SIGSEGV mended", [](Stage& stage) { touchProtectedPage(stage, true); }},
                 {"own/SIGSEGV escaped", [](Stage& stage) { touchProtectedPage(stage, false); }},
                 {"own/stack overflow", overflowStack},
                 {"own/abort escaped",
                  [](Stage& stage) { surviveFault(stage.first, SIGABRT, 0, std::abort); }},
                 {"own/sigaltstack", changeSignalStack},
                 {"own/CPU timer expires", runOutOfCpuTime},
                 {"own/CPU timer and a blocked call", blockBesideCpuTimer}});
}

}  // namespace weft::differential
