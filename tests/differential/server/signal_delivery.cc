// Scenes that send a signal in each way to a worker in each state.
#include <poll.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <chrono>
#include <thread>

#include "catcher.h"
#include "props.h"
#include "scene.h"

namespace weft::differential {
namespace {

constexpr int kValue = 42;

// A timer of the process that sends a signal soon after each call of fire().
class Timer {
 public:
  // With a `thread` of 0, the signal is for the process.
  Timer(int number, pid_t thread) {
    sigevent event{.sigev_value = {kValue},
                   .sigev_signo = number,
                   .sigev_notify = thread != 0 ? SIGEV_THREAD_ID : SIGEV_SIGNAL};
    event._sigev_un._tid = thread;
    require(::timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0, "timer_create");
  }
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { ::timer_delete(timer_); }

  int fire() const {
    const itimerspec soon{.it_value = {0, 50'000}};
    return ::timer_settime(timer_, 0, &soon, nullptr);
  }

 private:
  timer_t timer_{};
};

// What a sender needs to know.
struct Address {
  const Worker& target;
  int number;
  const Timer& timer;
};

// One way to send a signal. The function returns 0 if it succeeds.
struct Sender {
  const char* name;
  bool isForProcess;
  long (*send)(const Address&);
};

long sendFromChild(const Address& to) {
  const pid_t server = ::getpid();
  const pid_t child = ::fork();
  if (child == 0) ::_exit(::tgkill(server, to.target.tid(), to.number));
  int status = 1;
  ::waitpid(child, &status, 0);
  return status;
}

using To = const Address&;
constexpr std::array<Sender, 10> kSenders{
    {{"pthread_kill", false,
      [](To to) -> long { return ::pthread_kill(to.target.thread(), to.number); }},
     {"pthread_sigqueue", false,
      [](To to) -> long { return ::pthread_sigqueue(to.target.thread(), to.number, {kValue}); }},
     {"tgkill", false,
      [](To to) -> long { return ::tgkill(::getpid(), to.target.tid(), to.number); }},
     {"SYS_tgkill", false,
      [](To to) { return ::syscall(SYS_tgkill, ::getpid(), to.target.tid(), to.number); }},
     {"another process", false, sendFromChild},
     {"thread's timer", false, [](To to) -> long { return to.timer.fire(); }},
     {"kill", true, [](To to) -> long { return ::kill(::getpid(), to.number); }},
     {"sigqueue", true, [](To to) -> long { return ::sigqueue(::getpid(), to.number, {kValue}); }},
     {"process's timer", true, [](To to) -> long { return to.timer.fire(); }},
     {"setitimer", true, [](To) -> long {
        const itimerval soon{.it_value = {0, 50}};
        return ::setitimer(ITIMER_REAL, &soon, nullptr);
      }}}};

// Sends signals to a scene's first worker. The scene owns it, and only the director calls it.
class Delivery {
 public:
  Delivery(Stage& stage, const Sender& sender, int flags)
      : stage_(stage),
        sender_(sender),
        number_(sender.name == std::string("setitimer")
                    ? SIGALRM
                    : std::array{SIGUSR1, SIGHUP, SIGABRT, SIGRTMIN + 1}[stage.choose(4)]),
        catcher_(number_, flags | (stage.choose(2) == 0 ? SA_ONSTACK : 0)),
        timer_(number_, sender.isForProcess ? 0 : stage.first.tid()),
        sendsFromWorker_(stage.choose(2) == 0) {
    maskOthers(SIG_BLOCK);
  }
  Delivery(const Delivery&) = delete;
  Delivery& operator=(const Delivery&) = delete;
  ~Delivery() {
    catcher_.noteLast();
    noteFact("each was handled once", catcher_.count() == sent_);
    maskOthers(SIG_UNBLOCK);
  }

  const std::atomic<int>& handled() const { return catcher_.count(); }

  // Returns once the handler has run.
  void send() {
    const auto call = [&] {
      require(sender_.send({stage_.first, number_, timer_}) == 0, sender_.name);
    };
    if (sendsFromWorker_) {
      stage_.second.run(call);
    } else {
      call();
    }
    catcher_.awaitCount(++sent_);
  }

  // A signal that comes before a call has begun to block does not interrupt it, so this repeats.
  void sendUntil(const std::function<bool()>& isInterrupted) {
    await("the interruption of a call", [&] {
      if (isInterrupted()) return true;
      send();
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      return false;
    });
  }

 private:
  // A signal for the process goes to any thread that does not block it.
  void maskOthers(int how) const {
    if (!sender_.isForProcess) return;
    for (Worker* worker : stage_.all) {
      if (worker != &stage_.first) worker->run([&] { changeMask(how, number_); });
    }
  }

  Stage& stage_;
  const Sender& sender_;
  const int number_;
  const Catcher catcher_;
  const Timer timer_;
  const bool sendsFromWorker_;
  int sent_ = 0;
};

int eitherRestart(Stage& stage) { return stage.choose(2) == 0 ? SA_RESTART : 0; }

// SA_RESTART never restarts epoll_wait().
void toWaiting(Stage& stage, const Sender& sender) {
  Delivery delivery(stage, sender, eitherRestart(stage));
  stage.first.run([] {});
  const int before = stage.first.interruptions();
  delivery.send();
  delivery.sendUntil([&] { return stage.first.interruptions() > before; });
}

void toRunning(Stage& stage, const Sender& sender) {
  Delivery delivery(stage, sender, eitherRestart(stage));
  stage.first.start([&] { spinUntil(delivery.handled()); });
  delivery.send();
  stage.first.finish();
}

void toReadThatRestarts(Stage& stage, const Sender& sender) {
  Delivery delivery(stage, sender, SA_RESTART);
  const Channel channel;
  stage.first.start([&] { noteResult("read", channel.receive()); });
  delivery.send();
  delivery.send();
  channel.send();
  stage.first.finish();
}

void interrupt(Stage& stage, const Sender& sender, int flags, const std::function<long()>& call) {
  Delivery delivery(stage, sender, flags);
  stage.first.start([&] { noteResult("call", call()); });
  delivery.send();
  delivery.sendUntil([&] { return !stage.first.isInTurn(); });
  stage.first.finish();
}

void toReadThatFails(Stage& stage, const Sender& sender) {
  const Channel channel;
  interrupt(stage, sender, 0, [&] { return channel.receive(); });
}

// SA_RESTART restarts none of these.
void toSleeping(Stage& stage, const Sender& sender) {
  constexpr std::array<long (*)(), 5> kSleeps{
      []() -> long { return ::pause(); }, []() -> long { return ::poll(nullptr, 0, -1); },
      []() -> long { return ::sleep(kForever) > 0 ? 1 : 0; },
      []() -> long {
        timespec left{kForever, 0};
        return ::nanosleep(&left, &left);
      },
      []() -> long {
        sem_t never;
        ::sem_init(&never, 0, 0);
        const timespec deadline = deadlineIn(kForever * kSecond);
        return ::sem_timedwait(&never, &deadline);
      }};
  const auto call = kSleeps[stage.choose(kSleeps.size())];
  interrupt(stage, sender, eitherRestart(stage), call);
}

void toLocking(Stage& stage, const Sender& sender) {
  Delivery delivery(stage, sender, eitherRestart(stage));
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  stage.second.run([&] { ::pthread_mutex_lock(&mutex); });
  stage.first.start([&] {
    noteError("lock", ::pthread_mutex_lock(&mutex));
    ::pthread_mutex_unlock(&mutex);
  });
  delivery.send();
  stage.second.run([&] { ::pthread_mutex_unlock(&mutex); });
  stage.first.finish();
}

// The server may use any signal, also those that the host library has a use for. It gives up
// hosting for SIGSTKFLT, which therefore comes last.
void sendEverySignal(Stage& stage) {
  const auto send = [&](int number) {
    const Catcher catcher(number);
    stage.first.run([] {});
    ::pthread_kill(stage.first.thread(), number);
    catcher.awaitCount(1);
    stage.first.run([] {});
    if (catcher.worker() != &stage.first || catcher.count() != 1) noteResult("went astray", number);
  };
  for (int number = 1; number <= SIGRTMAX; ++number) {
    const bool isTheLibrarys = number > SIGSYS && number < SIGRTMIN;
    if (number != SIGKILL && number != SIGSTOP && number != SIGSTKFLT && !isTheLibrarys)
      send(number);
  }
  send(SIGSTKFLT);
}

void sendToAnyWorker(Stage& stage) {
  const Catcher catcher(SIGTERM);
  stage.first.run([] { ::kill(::getpid(), SIGTERM); });
  catcher.awaitCount(1);
  stage.onEveryWorker([] {});
  noteFact("a worker handled it", catcher.worker() != nullptr);
  noteResult("times", catcher.count());
}

// Neither an ignored signal nor one whose default is to do nothing may fail a call.
void sendIgnored(Stage& stage) {
  const Channel channel;
  std::signal(SIGUSR2, SIG_IGN);
  stage.first.start([&] { noteResult("read", channel.receive()); });
  for (const int number : {SIGUSR2, SIGWINCH, SIGURG, SIGCHLD})
    ::pthread_kill(stage.first.thread(), number);
  channel.send();
  stage.first.finish();
  std::signal(SIGUSR2, SIG_DFL);
}

// A signal that was ignored when it was sent must not meet the action that follows. The director
// leaves no time between the two, so that the worker's kernel thread has rarely run.
void stopIgnoring(Stage& stage, void (*setHandler)(int, sighandler_t)) {
  static std::atomic<int> handled;
  handled = 0;
  const sighandler_t count = [](int) { ++handled; };
  const auto sendBetween = [&](int number, sighandler_t before, sighandler_t after) {
    std::signal(number, before);
    stage.onEveryWorker([] {});
    ::pthread_kill(stage.first.thread(), number);
    setHandler(number, after);
    stage.onEveryWorker([] {});
    std::signal(number, SIG_DFL);
  };
  sendBetween(SIGUSR2, SIG_IGN, SIG_DFL);
  sendBetween(SIGHUP, SIG_IGN, count);
  sendBetween(SIGWINCH, SIG_DFL, count);
  noteResult("handled", handled);
}

// One that the server itself blocks is kept, even if it is ignored when it is sent.
void stopIgnoringBlocked(Stage& stage) {
  stage.takeStaleSignals();
  stage.first.run([] { changeMask(SIG_BLOCK, SIGCHLD); });
  ::pthread_kill(stage.first.thread(), SIGCHLD);
  const Catcher catcher(SIGCHLD);
  stage.first.run([] { changeMask(SIG_UNBLOCK, SIGCHLD); });
  noteResult("handled", catcher.count());
}

void setBySigaction(int number, sighandler_t handler) {
  struct sigaction action {};
  action.sa_handler = handler;
  ::sigaction(number, &action, nullptr);
}

}  // namespace

void addSignalDelivery(Scenes& scenes) {
  for (const Sender& sender : kSenders) {
    const auto add = [&](const char* state, void (*play)(Stage&, const Sender&)) {
      scenes.push_back({std::string("delivery/") + state + "/" + sender.name,
                        [play, &sender](Stage& stage) { play(stage, sender); }});
    };
    add("waiting", toWaiting);
    add("running", toRunning);
    add("read restarts", toReadThatRestarts);
    add("read fails", toReadThatFails);
    add("sleeping", toSleeping);
    add("locking", toLocking);
  }
  const auto addSetter = [&](const std::string& name, void (*set)(int, sighandler_t)) {
    scenes.push_back({"delivery/ignored/" + name, [=](Stage& stage) { stopIgnoring(stage, set); }});
  };
  addSetter("sigaction", setBySigaction);
  addSetter("signal", [](int number, sighandler_t handler) { std::signal(number, handler); });
  addSetter("sysv_signal", [](int number, sighandler_t handler) { sysv_signal(number, handler); });
  scenes.insert(scenes.end(), {{"delivery/every signal", sendEverySignal},
                               {"delivery/any worker", sendToAnyWorker},
                               {"delivery/ignored/in a read", sendIgnored},
                               {"delivery/ignored/and blocked", stopIgnoringBlocked}});
}

}  // namespace weft::differential
