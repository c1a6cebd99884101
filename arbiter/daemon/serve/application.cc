#include "daemon/serve/application.h"

#include <unistd.h>

#include <stdexcept>
#include <utility>

#include "daemon/serve/socket_io.h"
#include "support/error.h"

namespace weft::arbiter {
namespace {

// The grant page has one entry for each CPU, and these for threads that were preempted or are
// exiting.
constexpr std::uint32_t kSpareEntries = 16;

}  // namespace

Application::Application(Process process, const Credentials& peer, const Rights& rights,
                         Broker& broker, Isolation& isolation, Protector& protector,
                         Duration& leftOnLoan)
    : process_(std::move(process)),
      user_(peer.uid),
      rights_(rights),
      broker_(broker),
      isolation_(isolation),
      leftOnLoan_(leftOnLoan),
      protection_(protector, process_),
      grantPage_(
          std::min<std::uint32_t>(::sysconf(_SC_NPROCESSORS_CONF) + kSpareEntries, kMaxEntries)) {
  group_ = isolation_.addApp(process_.pid());
  account_.user = peer.account();
  account_.rights = rights;
  broker_.addApp(account_);
  protection_.setAdmitted(rights.maxCores > 0);
  if (!protection_.isRealTime()) broker_.stopLending(account_);
}

Application::~Application() {
  const TimePoint now = Clock::now();
  protection_.setAdmitted(false);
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
  const struct {
    Welcome welcome;
    Features features;
  } body{{.maxCores = static_cast<std::uint32_t>(most),
          .entries = static_cast<std::uint32_t>(grantPage_.entries().size())},
         {kProtectsSharedThread | kShowsIoChoice}};
  const support::FileDescriptor grants = grantPage_.takeFile();
  sendReply(connection, MessageType::kAccepted, {reinterpret_cast<const char*>(&body), sizeof body},
            std::array{grants.get(), loadPage_.file()});
}

void Application::setRights(const Rights& rights) {
  account_.rights = rights_ = rights;
  if (isThrottled_) account_.rights.maxCores = 0;
  broker_.demandsChanged();
  protection_.setAdmitted(account_.rights.maxCores > 0);
}

void Application::setThrottled(bool isThrottled) {
  if (std::exchange(isThrottled_, isThrottled) != isThrottled) setRights(rights_);
}

void Application::handle(const Message& message, TimePoint now) {
  switch (message.header.type) {
    case MessageType::kRequest:
      account_.request = requestOf(message);
      return broker_.demandsChanged();
    case MessageType::kBlock:
      return block(message, now);
    case MessageType::kLeave:
      return removeThread(message.entry, now);
    case MessageType::kKeep:
      if (const auto found = threads_.find(message.entry); found != threads_.end()) {
        broker_.keepCore(*found->second, message.flags == kKept);
      }
      return;
    case MessageType::kProtect:
      return setSharedThread(message.tid);
    case MessageType::kDescribeIo:
      io_ = static_cast<IoChoice>(message.flags);
      return;
    default:
      throw std::runtime_error("it said hello twice");
  }
}

void Application::block(const Message& message, TimePoint now) {
  const auto found = threads_.find(message.entry);
  CoreThread& thread = found != threads_.end() ? *found->second : addThread(message);
  if (thread.ownTid() != message.tid) throw std::runtime_error("it put two threads in one entry");
  if (thread.running()) released_.push_back(message.entry);
  broker_.threadBlocked(account_, thread, now);
  thread.setTicket(message.ticket);
}

CoreThread& Application::addThread(const Message& message) {
  if (message.entry >= grantPage_.entries().size()) {
    throw std::runtime_error("it named an entry outside its page");
  }
  const auto tid = process_.findThread(message.tid);
  if (!tid) throw std::runtime_error("it named a thread that is not its own");
  if (takesCores(*tid)) throw std::runtime_error("it put one thread in two entries");
  // A thread can be protected in only one way at a time.
  if (protection_.sharedThread() == tid) protection_.setSharedThread(std::nullopt);

  Cpusets& cpusets = isolation_.cpusets();
  auto thread =
      std::make_unique<CoreThread>(CoreThread::Context{process_, cpusets, protection_,
                                                       cpusets.find(group_ + "/rest"), leftOnLoan_},
                                   group_ + "/t" + std::to_string(message.entry + 1),
                                   grantPage_.entries()[message.entry], *tid, message.tid);
  if (!thread->attach()) support::throwErrno("cannot move its thread");
  return *threads_.emplace(message.entry, std::move(thread)).first->second;
}

bool Application::takesCores(pid_t tid) const {
  return std::ranges::any_of(threads_,
                             [&](const auto& thread) { return thread.second->tid() == tid; });
}

// A client that reconnects repeats this message, though the thread may have ended or begun to take
// cores since. So a thread that cannot be protected is no breach of the rules.
void Application::setSharedThread(pid_t ownTid) {
  const auto tid = process_.findThread(ownTid);
  protection_.setSharedThread(tid && !takesCores(*tid) ? tid : std::nullopt);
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
  protection_.checkLimit(Clock::now());
  protection_.checkQuota(Clock::now());
  std::vector<std::uint32_t> gone;
  for (const auto& [entry, thread] : threads_) {
    if (!thread->running()) continue;
    thread->sweep(thread->tid());
    thread->audit(findings);
    broker_.setBusy(*thread, thread->needsEmptyCore());
    // A thread can end without a word, by the bare system call.
    if (!process_.hasThread(thread->tid())) gone.push_back(entry);
  }
  for (const std::uint32_t entry : gone) removeThread(entry, Clock::now());
  protection_.reviewShared();
  if (!protection_.isRealTime()) broker_.stopLending(account_);
}

AppStatus Application::status(TimePoint now) {
  for (const auto& [entry, thread] : threads_) thread->measureLoan();
  const auto load = loadPage_.read(/*holdsCores=*/!broker_.coresOf(account_).empty(), now);
  AppStatus status = broker_.statusOf(account_, load ? load->coresBeyondRequest : 0);
  status.pid = process_.pid();
  status.name = process_.name();
  status.uid = user_;
  status.load = load;
  status.io = io_;
  status.mode = protection_.hasAskedForSharedThread() ? Mode::kAuto
                : account_.request.lend               ? Mode::kLending
                                                      : Mode::kDedicated;
  protection_.describe(status);
  return status;
}

}  // namespace weft::arbiter
