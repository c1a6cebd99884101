#include "daemon/serve/app_protection.h"

#include <cstring>
#include <utility>

#include "daemon/os/log.h"
#include "support/cpu_quota.h"

namespace weft::arbiter {

AppProtection::AppProtection(Protector& protector, const Process& process)
    : protector_(protector), process_(process) {
  if (const auto& why = protector_.whyNotRealTime()) giveUpRealTime(*why);
  checkLimit(Clock::now());
  checkQuota(Clock::now());
}

Protector::Method AppProtection::method() const {
  return isRealTime() ? Protector::Method::kRealTime : Protector::Method::kNice;
}

void AppProtection::giveUpRealTime(const std::string& why) {
  if (whyNotRealTime_) return;
  whyNotRealTime_ = why;
  logWarning(process_.name() + " gets nice -20 and only dedicated cores, because " + why);
}

void AppProtection::checkLimit(TimePoint now) {
  constexpr std::chrono::milliseconds kShortestInterval(100);
  if (!isRealTime() || now < limitCheckedAt_ + kShortestInterval) return;
  limitCheckedAt_ = now;
  if (limitsRealTime(process_.pid())) {
    giveUpRealTime(
        "its RLIMIT_RTTIME would kill a busy real-time thread; set LimitRTTIME=infinity");
  }
}

void AppProtection::checkQuota(TimePoint now) {
  constexpr std::chrono::seconds kQuotaInterval(3);
  if (!isRealTime() || now < quotaCheckedAt_ + kQuotaInterval) return;
  quotaCheckedAt_ = now;
  if (support::cpuQuotaOf(std::to_string(process_.pid()))) {
    giveUpRealTime(
        "real-time threads would escape its CPU quota; remove CPUQuota= or the container's CPU "
        "limit, and use max_cores instead");
  }
}

ProtectedThread& AppProtection::protectHolder(int cpu, pid_t tid, bool lent) {
  ProtectedThread& entry = protector_.protectHolder(cpu, process_.pid(), tid, method(), lent);
  if (!isOutdated(entry)) return entry;
  end(entry);
  return protector_.protectHolder(cpu, process_.pid(), tid, method(), lent);
}

bool AppProtection::isOutdated(const ProtectedThread& entry) {
  const int refusal = entry.refusal;
  if (entry.priority <= kBestNice) {
    if (refusal != 0) niceRefusal_ = refusal;
    return false;
  }
  if (refusal != 0) {
    giveUpRealTime(
        std::string("the kernel refuses real-time priority (") + std::strerror(refusal) +
        "); allow real-time scheduling in the application's cgroup and in the arbiter's");
  }
  return !isRealTime();
}

void AppProtection::setSharedThread(std::optional<pid_t> tid) {
  asked_ = true;
  if (std::exchange(sharedTid_, tid) != tid) endShared();
  checkLimit(Clock::now());
  reviewShared();
}

void AppProtection::setAdmitted(bool admitted) {
  admitted_ = admitted;
  reviewShared();
}

void AppProtection::reviewShared() {
  if (shared_ != nullptr && (!admitted_ || isOutdated(*shared_))) endShared();
  if (shared_ == nullptr && sharedTid_ && admitted_) {
    shared_ = &protector_.protectShared(process_.pid(), *sharedTid_, method());
  }
}

void AppProtection::endShared() {
  if (shared_ != nullptr) end(*std::exchange(shared_, nullptr));
}

void AppProtection::describe(AppStatus& status) const {
  const auto unprotected = [&](std::string reason) {
    status.protection = Protection::kNone;
    status.protectionReason = std::move(reason);
  };
  if (!protector_.hasGuard())
    return unprotected("the guard process is not running; see the arbiter's log");
  if (niceRefusal_ != 0) {
    return unprotected(std::string("the kernel refuses nice -20 too (") +
                       std::strerror(niceRefusal_) + "); give the arbiter CAP_SYS_NICE");
  }
  if (status.cpus.empty()) {
    if (!admitted_) return unprotected("it may have no cores");
    if (asked_ && !(sharedTid_ && process_.hasThread(*sharedTid_)))
      return unprotected("it has no shared thread");
    if (shared_ != nullptr && !shared_->raised &&
        shared_->priority != ProtectedThread::kUntouched) {
      return unprotected("its shared thread is new, or shared threads keep a CPU too busy");
    }
  }
  status.protection = isRealTime() ? Protection::kRealTime : Protection::kNice;
  status.protectionReason = whyNotRealTime_.value_or("");
}

}  // namespace weft::arbiter
