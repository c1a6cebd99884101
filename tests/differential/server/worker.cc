#include "worker.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <thread>

#include "record.h"

namespace weft::differential {
namespace {

thread_local Worker* currentWorker = nullptr;

}  // namespace

Worker::Worker(std::string name, OnThisThread)
    : name_(std::move(name)),
      epoll_(::epoll_create1(EPOLL_CLOEXEC)),
      event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      signalStack_(std::size_t{128} * 1024),
      thread_(::pthread_self()) {
  epoll_event interest{.events = EPOLLIN};
  require(::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, event_.get(), &interest) == 0, "epoll_ctl");
}

Worker::Worker(std::string name) : Worker(std::move(name), OnThisThread{}) {
  const auto loop = [](void* worker) -> void* {
    static_cast<Worker*>(worker)->serve();
    return nullptr;
  };
  isJoinable_ = ::pthread_create(&thread_, nullptr, loop, this) == 0;
  require(isJoinable_, "pthread_create");
  run([] {});
}

Worker::~Worker() {
  if (!isJoinable_) return;
  stop();
  join();
}

void Worker::serve() {
  currentWorker = this;
  tid_ = static_cast<pid_t>(rawSystemCall(SYS_gettid));
  const stack_t stack{.ss_sp = signalStack_.data(), .ss_size = signalStack_.size()};
  require(::sigaltstack(&stack, nullptr) == 0, "sigaltstack");
  sigset_t none;
  ::sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
  while (!isLeaving_) {
    awaitEvent();
    if (stopping_) return;
    wasOnCore_ = rawSystemCall(SYS_gettid) != ::gettid();
    ++begun_;
    turn_();
    notes_ = takeNotes();
    ++finished_;
  }
}

void Worker::awaitEvent() {
  while (true) {
    epoll_event event{};
    errno = EDOM;
    const int count = ::epoll_wait(epoll_.get(), &event, 1, -1);
    if (count == 1) break;
    if (count == -1 && errno == EINTR) {
      ++interruptions_;
    } else {
      noteResult("epoll_wait without a timeout", count);
    }
  }
  if (errno != EDOM) noteError("errno after a successful epoll_wait", errno);
  eventfd_t value = 0;
  require(::eventfd_read(event_.get(), &value) == 0, "reading the event that epoll_wait reported");
}

void Worker::give(Turn turn) {
  turn_ = std::move(turn);
  ++given_;
  ::eventfd_write(event_.get(), 1);
}

void Worker::start(Turn turn) {
  give(std::move(turn));
  await("the start of a turn", [&] { return begun_ == given_; });
  // No observation depends on whether this is long enough.
  std::this_thread::sleep_for(std::chrono::microseconds(200));
}

void Worker::finish() {
  await("the end of a turn", [&] { return !isInTurn(); });
  addNotes(notes_);
}

void Worker::run(Turn turn) {
  give(std::move(turn));
  finish();
}

void Worker::stop() {
  stopping_ = true;
  ::eventfd_write(event_.get(), 1);
}

void* Worker::join() {
  void* result = nullptr;
  await("the end of a thread", [&] { return ::pthread_tryjoin_np(thread_, &result) == 0; });
  isJoinable_ = false;
  return result;
}

Worker* Worker::current() { return currentWorker; }

long rawSystemCall(long number, long first, long second, long third) {
#if defined(__x86_64__)
  asm volatile("syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third)
               : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = first;
  register long x1 asm("x1") = second;
  register long x2 asm("x2") = third;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return x0;
#endif
}

}  // namespace weft::differential
