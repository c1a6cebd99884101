#include "daemon/serve/application.h"

#include <sched.h>
#include <unistd.h>

#include <cstring>
#include <stdexcept>
#include <utility>

#include "daemon/os/busy_meter.h"
#include "daemon/os/log.h"
#include "daemon/serve/socket_io.h"
#include "protocol/futex.h"
#include "support/error.h"

namespace weft::arbiter {
namespace {

// Beyond one thread for each CPU: for those that were preempted, or are on their way out.
constexpr std::uint32_t kSpareEntries = 16;

}  // namespace

class Application::Thread final : public Broker::Thread {
 public:
  Thread(Application& app, std::uint32_t entry, pid_t tid, pid_t ownTid)
      : app_(app),
        entry_(app.grantPage_.entries()[entry]),
        tid_(tid),
        ownTid_(ownTid),
        cpuset_(app.isolation_.cpusets().addThread(app.group_ + "/t" + std::to_string(entry + 1))) {
  }
  ~Thread() override { app_.isolation_.cpusets().removeThread(cpuset_); }

  pid_t tid() const { return tid_; }
  pid_t ownTid() const { return ownTid_; }
  void setTicket(std::uint32_t ticket) { ticket_ = ticket; }
  bool running() const { return cpuset_.role != Cpuset::Role::kReserved; }

  bool attach() const {
    return app_.process_.hasThread(tid_) && hierarchy().moveThread(tid_, cpuset_.file.group());
  }

  // Moves every task in the cpuset, but for `keep`, to the application's ordinary threads.
  void sweep(pid_t keep) const {
    for (const pid_t tid : hierarchy().threads(cpuset_.file.group())) {
      if (tid != keep) hierarchy().moveThread(tid, app_.group_ + "/rest");
    }
  }

  void prepare(int cpu) override {
    cpu_ = cpu;
    app_.isolation_.cpusets().dedicate(cpuset_, cpu);
  }

  void wakeEarly() override { futexWakeOne(entry_.state); }

  Outcome grant(int cpu, bool lent) override {
    prepare(cpu);
    // Never name a core to a thread that is not confined to it.
    if (!isConfined() && !reconfine()) {
      // The first failure is most often a thread that is exiting.
      if (++failures_ == 2) logWarning(describeLoss());
      moveToReserved();
      return Outcome::kNotConfined;
    }
    lent_ = lent;
    if (lent && !(meter_.start(app_.process_.pid(), tid_, Clock::now()) && setRealTime(true))) {
      return giveUpLending(errno);
    }
    entry_.lent.store(lent ? 1 : 0, std::memory_order_relaxed);
    entry_.cpu.store(cpu, std::memory_order_relaxed);
    publish(0);
    futexWakeOne(entry_.state);
    return Outcome::kGranted;
  }

  bool setRealTime(bool given) override {
    if (!given) app_.realTime_.take(cpu_);
    isRealTime_ = given && app_.process_.hasThread(tid_) &&
                  app_.realTime_.give(cpu_, app_.process_.pid(), tid_);
    return isRealTime_ == given;
  }

  void askToRelease() override { publish(kReleaseWanted); }
  void moveToReserved() override {
    app_.isolation_.cpusets().assign(cpuset_, Cpuset::Role::kReserved);
  }
  void preempt() override { app_.isolation_.cpusets().assign(cpuset_, Cpuset::Role::kUnmanaged); }

  void reviewLending() {
    if (!lent_ || cpuset_.role != Cpuset::Role::kGranted) return;
    // The guard may have taken the real-time priority while the daemon was held up.
    const bool mustEmpty =
        meter_.isBusy(Clock::now()) || !isConfined() || (isRealTime_ && !setRealTime(true));
    app_.broker_.setBusy(*this, mustEmpty);
  }

  void audit(Findings& findings) {
    if (cpuset_.role != Cpuset::Role::kGranted || isConfined()) return;
    if (reconfine()) {
      findings.repairs.push_back("another writer moved a thread of " + app_.process_.name());
    } else if (app_.process_.hasThread(tid_)) {
      findings.losses.push_back(describeLoss());
    }
  }

 private:
  const Hierarchy& hierarchy() const { return app_.isolation_.cpusets().hierarchy(); }
  void publish(std::uint32_t flags) {
    entry_.state.store(grantedState(ticket_) | flags, std::memory_order_release);
  }
  bool isConfined() const {
    // Every grant waits for this, so build no list unless the machine is too large for the mask.
    cpu_set_t mask;
    if (::sched_getaffinity(tid_, sizeof mask, &mask) != 0) {
      return support::getAffinity(tid_) == CpuList{cpu_};
    }
    return CPU_COUNT(&mask) == 1 && CPU_ISSET(cpu_, &mask);
  }
  bool reconfine() {
    cpuset_.file.repair();
    return attach() && isConfined();
  }
  Outcome giveUpLending(int cause) {
    moveToReserved();
    if (!app_.process_.hasThread(tid_)) return Outcome::kNotConfined;
    logWarning("cannot lend to " + app_.process_.name() + " (" + std::strerror(cause) +
               "), so its cores are dedicated; allow real-time scheduling in its cgroup and in "
               "the arbiter's");
    return Outcome::kRealTimeRefused;
  }
  std::string describeLoss() const {
    return "cannot confine thread " + std::to_string(tid_) + " of " + app_.process_.name() +
           " to CPU " + std::to_string(cpu_);
  }

  Application& app_;
  GrantEntry& entry_;
  const pid_t tid_;
  const pid_t ownTid_;  // In the application's PID namespace.
  Cpuset& cpuset_;
  std::uint32_t ticket_ = 0;
  int cpu_ = -1;
  std::uint64_t failures_ = 0;
  bool lent_ = false;  // Its last grant was.
  bool isRealTime_ = false;
  BusyMeter meter_;
};

Application::Application(Process process, const std::string& origin, uid_t user,
                         const Rights& rights, Broker& broker, Isolation& isolation,
                         RealTimeGrants& realTime)
    : process_(std::move(process)),
      broker_(broker),
      isolation_(isolation),
      realTime_(realTime),
      grantPage_(
          std::min<std::uint32_t>(::sysconf(_SC_NPROCESSORS_CONF) + kSpareEntries, kMaxEntries)) {
  group_ = isolation_.addApp(process_.pid(), origin);
  account_.user = user;
  account_.rights = rights;
  broker_.addApp(account_);
}

Application::~Application() {
  const TimePoint now = Clock::now();
  for (const auto& [entry, thread] : threads_) {
    if (thread->running()) thread->askToRelease();
    broker_.removeThread(*thread, now);
  }
  broker_.removeApp(account_);
  broker_.settle(now);
  threads_.clear();
  isolation_.removeApp(group_);
}

void Application::welcome(int connection) {
  const int most = std::min(broker_.grantableCores(), account_.rights.maxCores);
  const Welcome body{.maxCores = static_cast<std::uint32_t>(most),
                     .entries = static_cast<std::uint32_t>(grantPage_.entries().size())};
  const support::FileDescriptor grants = grantPage_.takeFile();
  sendReply(connection, MessageType::kAccepted, {reinterpret_cast<const char*>(&body), sizeof body},
            std::array{grants.get(), loadPage_.file()});
}

void Application::setRights(const Rights& rights) {
  account_.rights = rights;
  broker_.demandsChanged();
}

void Application::handle(const Message& message, TimePoint now) {
  if (message.header.type == MessageType::kRequest) {
    account_.request = requestOf(message);
    return broker_.demandsChanged();
  }
  if (message.header.type == MessageType::kLeave) return removeThread(message.entry, now);
  if (message.header.type == MessageType::kKeep) {
    const auto found = threads_.find(message.entry);
    if (found != threads_.end()) broker_.keepCore(*found->second, message.flags == kKept);
    return;
  }
  if (message.header.type != MessageType::kBlock) throw std::runtime_error("it said hello twice");
  if (message.entry >= grantPage_.entries().size())
    throw std::runtime_error("it named an entry outside its page");

  auto found = threads_.find(message.entry);
  if (found == threads_.end()) {
    const auto tid = process_.findThread(message.tid);
    if (!tid) throw std::runtime_error("it named a thread that is not its own");
    for (const auto& [entry, other] : threads_) {
      if (other->tid() == *tid) throw std::runtime_error("it put one thread in two entries");
    }
    auto thread = std::make_unique<Thread>(*this, message.entry, *tid, message.tid);
    if (!thread->attach()) support::throwErrno("cannot move its thread");
    found = threads_.emplace(message.entry, std::move(thread)).first;
  }
  Thread& thread = *found->second;
  if (thread.ownTid() != message.tid) throw std::runtime_error("it put two threads in one entry");
  if (thread.running()) released_.push_back(message.entry);
  broker_.threadBlocked(account_, thread, now);
  thread.setTicket(message.ticket);
}

void Application::removeThread(std::uint32_t entry, TimePoint now) {
  const auto found = threads_.extract(entry);
  if (!found) return;
  broker_.removeThread(*found.mapped(), now);
  broker_.settle(now);
  found.mapped()->sweep(/*keep=*/0);
}

void Application::sweepReleased() {
  for (const std::uint32_t entry : released_) {
    const auto found = threads_.find(entry);
    if (found != threads_.end()) found->second->sweep(found->second->tid());
  }
  released_.clear();
}

void Application::audit(Findings& findings) {
  std::vector<std::uint32_t> gone;
  for (const auto& [entry, thread] : threads_) {
    if (!thread->running()) continue;
    thread->sweep(thread->tid());
    thread->audit(findings);
    thread->reviewLending();
    // A thread can end without a word, by the bare system call.
    if (!process_.hasThread(thread->tid())) gone.push_back(entry);
  }
  for (const std::uint32_t entry : gone) removeThread(entry, Clock::now());
}

AppStatus Application::status(TimePoint now) {
  const auto load = loadPage_.read(/*holdsCores=*/!broker_.coresOf(account_).empty(), now);
  AppStatus status = broker_.statusOf(account_, load ? load->coresBeyondRequest : 0);
  status.pid = process_.pid();
  status.name = process_.name();
  status.load = load;
  return status;
}

}  // namespace weft::arbiter
