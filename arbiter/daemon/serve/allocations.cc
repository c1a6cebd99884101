#include "daemon/serve/allocations.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <cstring>
#include <stdexcept>
#include <utility>

#include "daemon/os/log.h"
#include "daemon/serve/socket_io.h"
#include "support/folder.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

using namespace std::chrono_literals;
using support::printable;

// docs/arbiter.md states these three. The standing allocation does not count.
constexpr std::size_t kMostAllocations = 1024;
// An editor may remove a file before it writes the new one, and a new file is empty at first.
constexpr Duration kSettling = 200ms;
constexpr Duration kRetryPause = 2s;

// The events after which a file is complete, and all that matter.
constexpr std::uint32_t kWritten = IN_CLOSE_WRITE | IN_MOVED_TO;
constexpr std::uint32_t kEvents = kWritten | IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVE_SELF;

}  // namespace

Allocations::Allocations(Options options, Poller& poller, SpareDescriptors& spares,
                         Observer observer)
    : options_(std::move(options)),
      poller_(poller),
      spares_(spares),
      observer_(std::move(observer)) {
  openStore();
  if (support::listFolder(options_.containerFiles).empty()) {
    logWarning("containers get no library, because " + printable(options_.containerFiles) +
               " is missing or empty; install all of Weft");
  }
}

Allocations::~Allocations() {
  for (auto& [account, entry] : entries_) {
    store_->removeSocket(entry.terms->name);
    closeWithoutWaiting(std::move(entry.socket.listener));
  }
}

void Allocations::openStore() {
  AllocationStore store(options_.folder);
  support::FileDescriptor inotify(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (!inotify || ::inotify_add_watch(inotify.get(), options_.folder.c_str(), kEvents) < 0) {
    const std::string cause = std::strerror(errno);
    throw std::runtime_error("cannot watch " + printable(options_.folder) + " (" + cause +
                             "); raise fs.inotify.max_user_instances and max_user_watches");
  }
  poller_.add(inotify.get(), kFirstToken);
  inotify_ = std::move(inotify);
  store_ = std::move(store);
}

void Allocations::reload(const Rights& standing) {
  const bool isFirst = !std::exchange(standing_, standing);
  const TimePoint now = Clock::now();
  for (auto& [account, entry] : entries_) {
    entry.hasFiles = false;
    if (entry.terms->name == kStandingAllocation) entry.terms->rights = standing;
  }
  problems_.clear();
  scheduleAll(now);
  for (TimePoint next = now; isFirst && next <= now;) next = catchUp(now);
}

void Allocations::schedule(const std::string& name, TimePoint time) {
  TimePoint& due = due_.try_emplace(name, time).first->second;
  queue_.erase({due, name});
  due = std::min(due, time);
  queue_.emplace(due, name);
}

void Allocations::scheduleAll(TimePoint time) {
  schedule(kStandingAllocation, time);
  for (const auto& [account, entry] : entries_) schedule(entry.terms->name, time);
  for (const auto& [name, problem] : problems_) schedule(name, time);
  for (const std::string& file : store_->list()) {
    if (const auto name = allocationNamedBy(file)) schedule(*name, time);
  }
}

void Allocations::takeEvents(TimePoint now) {
  alignas(inotify_event) char buffer[4096];
  const ssize_t length = ::read(inotify_.get(), buffer, sizeof buffer);
  for (ssize_t offset = 0; offset < length;) {
    const auto* event = reinterpret_cast<const inotify_event*>(buffer + offset);
    offset += static_cast<ssize_t>(sizeof(inotify_event) + event->len);
    if (event->len == 0) {
      // The queue has overflowed, or the folder itself has moved.
      scheduleAll(now + kSettling);
    } else if (const auto name = allocationNamedBy(event->name)) {
      schedule(*name, (event->mask & kWritten) != 0 ? now : now + kSettling);
    } else if (named(event->name) != entries_.end()) {
      schedule(event->name, now + kSettling);
    }
  }
}

TimePoint Allocations::catchUp(TimePoint now) {
  if (!queue_.empty() && queue_.begin()->first <= now) {
    const std::string name = queue_.extract(queue_.begin()).value().second;
    due_.erase(name);
    review(name, now);
  }
  return queue_.empty() ? kNever : queue_.begin()->first;
}

void Allocations::review(const std::string& name, TimePoint now) {
  try {
    spares_.requireFew();
    if (!store_->isInPlace()) {
      openStore();
      scheduleAll(now);
    }
    update(name);
    problems_.erase(name);
  } catch (const std::exception& error) {
    if (dynamic_cast<const BadAllocationFile*>(&error) == nullptr)
      schedule(name, now + kRetryPause);
    if (std::exchange(problems_[name], error.what()) == error.what()) return;
    logError(std::string(error.what()) + "; the allocation '" + printable(name) + "' " +
             (named(name) != entries_.end() ? "goes on" : "is not served"));
  }
}

std::optional<AllocationFile> Allocations::read(const std::string& name) const {
  if (name == kStandingAllocation) {
    const Rights rights = standing_.value_or(Rights{});
    // One that is turned off is served only for the sake of containers that may have it mounted.
    if (rights.maxCores == 0 && !store_->hasFolder(name)) return std::nullopt;
    return AllocationFile{.rights = rights};
  }
  const auto text = store_->read(name);
  if (!text) return std::nullopt;
  try {
    checkAllocationName(name, store_->fileOf(name));
    return parseAllocationFile(*text, store_->fileOf(name));
  } catch (const std::runtime_error& error) {
    throw BadAllocationFile(error.what());
  }
}

void Allocations::update(const std::string& name) {
  const auto file = read(name);
  auto entry = named(name);
  // A new folder may be another container's, so the processes of the old one lose their rights.
  if (entry != entries_.end() && !(file && store_->holds(name, entry->second.socket))) {
    end(std::exchange(entry, entries_.end()));
  }
  if (!file) return;

  if (entry == entries_.end()) {
    begin(name, *file);
    entry = named(name);
  }
  AllocationTerms& terms = *entry->second.terms;
  terms.labels = file->labels;
  if (std::exchange(terms.rights, file->rights) != file->rights) observer_.rightsChanged();
  if (!entry->second.hasFiles) store_->copyFiles(options_.containerFiles, name);
  entry->second.hasFiles = true;

  if (name == kStandingAllocation && store_->read(name)) {
    throw BadAllocationFile(
        printable(store_->fileOf(name)) +
        " is ignored; rename it, or write a rule [containers] in the configuration");
  }
}

Allocations::Entries::iterator Allocations::named(const std::string& name) {
  return std::ranges::find_if(entries_,
                              [&](const auto& entry) { return entry.second.terms->name == name; });
}

void Allocations::begin(const std::string& name, const AllocationFile& file) {
  const bool hasStanding = named(kStandingAllocation) != entries_.end();
  if (name != kStandingAllocation && entries_.size() - (hasStanding ? 1 : 0) >= kMostAllocations) {
    throw std::runtime_error("there are " + std::to_string(kMostAllocations) +
                             " allocations already; remove the files of those that are not in use");
  }
  spares_.requireMany();
  Entry entry{.terms = std::make_shared<AllocationTerms>(
                  AllocationTerms{nextAccount_++, name, file.rights, file.labels})};
  // The files come first, since whoever starts the container waits for the socket.
  try {
    store_->copyFiles(options_.containerFiles, name);
    entry.hasFiles = true;
  } catch (const std::runtime_error&) {
    // A container that is running needs only the socket. update() tries again, and reports it.
  }
  entry.socket = store_->listen(name);
  const Account account = entry.terms->account;
  poller_.add(entry.socket.listener.get(), tokenOf(account));
  entries_.emplace(account, std::move(entry));
  logInfo("serving the allocation '" + name + "'");
}

void Allocations::end(Entries::iterator entry) {
  AllocationTerms& terms = *entry->second.terms;
  store_->removeSocket(terms.name);
  closeWithoutWaiting(std::move(entry->second.socket.listener));
  // Otherwise the broker would grant the cores of its first process to go to those that are left.
  terms.rights.maxCores = 0;
  observer_.rightsChanged();
  observer_.ended(terms.account);
  logInfo("the allocation '" + terms.name + "' has ended");
  entries_.erase(entry);
}

const Allocations::Entry* Allocations::find(std::uint64_t token) const {
  const auto entry = entries_.find(token - kFirstToken);
  return entry != entries_.end() ? &entry->second : nullptr;
}

void removeStaleAllocationSockets(const std::string& folder) {
  if (::access(folder.c_str(), F_OK) != 0) return;
  try {
    const AllocationStore store(folder);
    for (const std::string& name : store.list()) store.removeSocket(name);
  } catch (const std::runtime_error& error) {
    logWarning(error.what());
  }
}

}  // namespace weft::arbiter
