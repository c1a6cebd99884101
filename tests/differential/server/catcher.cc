#include "catcher.h"

#include "props.h"

namespace weft::differential {
namespace {

std::atomic<Catcher*> active = nullptr;

}  // namespace

Catcher::Catcher(int number, int flags) : number_(number) {
  active = this;
  struct sigaction action = {};
  action.sa_sigaction = handle;
  action.sa_mask = setOf(SIGWINCH);
  action.sa_flags = flags | SA_SIGINFO;
  require(::sigaction(number, &action, &before_) == 0, "sigaction");
}

Catcher::~Catcher() {
  ::sigaction(number_, &before_, nullptr);
  active = nullptr;
}

void Catcher::handle(int /*number*/, siginfo_t* info, void* /*context*/) {
  Catcher& self = *active;
  self.info_ = *info;
  self.worker_ = Worker::current();
  self.tid_ = ::gettid();
  self.onSignalStack_ =
      self.worker_ != nullptr && self.worker_->isOnSignalStack(__builtin_frame_address(0));
  self.mask_ = currentMask();
  ++self.count_;
}

void Catcher::awaitCount(int count) const {
  await("a signal's handler", [&] { return count_ >= count; });
}

void Catcher::noteLast() const {
  if (count_ == 0) return noteText("handler", "never ran");
  noteText("handler ran on", worker_ != nullptr ? worker_->name() : "no worker");
  noteFact("with the worker's id", worker_ != nullptr && worker_->tid() == tid_);
  noteFact("on its signal stack", onSignalStack_);
  noteText("with the mask", textOf(mask_));
  noteSignal(info_);
}

void noteSignal(const siginfo_t& info) {
  noteText("signal and code", std::to_string(info.si_signo) + " " + std::to_string(info.si_code));
  if (info.si_code == SI_USER || info.si_code == SI_TKILL || info.si_code == SI_QUEUE) {
    noteFact("sent by this process", info.si_pid == ::getpid());
  }
  if (info.si_code == SI_QUEUE || info.si_code == SI_TIMER) {
    noteResult("value", info.si_value.sival_int);
  }
}

}  // namespace weft::differential
