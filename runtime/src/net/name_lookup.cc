// Nothing can interrupt getaddrinfo(), and a silent name server holds it up for tens of seconds. So
// it runs on detached kernel threads, and a caller that gives up leaves its lookup to end by
// itself. In runBlocking() such a lookup would hold one of the helpers, and keep the runtime from
// stopping.

#include "net/name_lookup.h"

#include <netdb.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "os/fork_registry.h"
#include "os/stop_edges.h"
#include "sched/dispatcher.h"
#include "weft/blocking_call.h"
#include "weft/net_error.h"
#include "weft/thread.h"
#include "weft/wait_group.h"

namespace weft::detail {
namespace {

using Answer = IoResult<std::vector<SocketAddress>>;

constexpr int kMostThreads = 64;

std::error_code errorOfLookup(int result) {
  if (result == EAI_SYSTEM && errno != 0) return {errno, std::system_category()};
  if (result == EAI_MEMORY) return {ENOMEM, std::system_category()};
  const bool isUnknown = result == EAI_NONAME || result == EAI_NODATA || result == EAI_ADDRFAMILY;
  return isUnknown ? NetError::kUnknownHost : NetError::kLookupFailed;
}

Answer askNameService(const std::string& host) try {
  // AI_ADDRCONFIG would hide localhost on a machine that has only loopback.
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int result = ::getaddrinfo(host.c_str(), nullptr, &hints, &first)) {
    return {{}, errorOfLookup(result)};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  std::vector<SocketAddress> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    const SocketAddress address(entry->ai_addr, entry->ai_addrlen);
    if (std::ranges::find(addresses, address) == addresses.end()) addresses.push_back(address);
  }
  return {std::move(addresses)};
} catch (const std::bad_alloc&) {
  return {{}, {ENOMEM, std::system_category()}};
}

// One call of getaddrinfo(). The threads that wait for it and the one that makes it share it.
struct Lookup {
  explicit Lookup(std::string name) : host(std::move(name)) { finished.add(1); }
  // ThreadSanitizer cannot see the count of owners, so each of them releases at `finished`.
  ~Lookup() { support::noteAcquire(&finished); }

  const std::string host;
  std::atomic<bool> isStarted{false};
  // The answer may be read once this has come to zero.
  WaitGroup finished;
  Answer answer;
};

// The lookups that are under way, and the kernel threads that make them. The process has one, which
// is never destroyed. Any thread may call it.
class Lookups {
 public:
  static Lookups& instance() {
    static Lookups& lookups = *new Lookups;
    atForkInChild(ForkStep::kLookups, [] { new (&lookups) Lookups; });
    return lookups;
  }

  // The lookup of `host` that is under way, or else a new one that has yet to be started.
  std::shared_ptr<Lookup> find(const std::string& host) {
    const std::lock_guard lock(mutex_);
    if (const auto known = byHost_.find(host); known != byHost_.end()) {
      if (auto lookup = known->second.lock()) return lookup;
    }
    // All who wanted these gave up before their turn came.
    if (byHost_.size() >= sweepAt_) {
      std::erase_if(byHost_, [](const auto& entry) { return entry.second.expired(); });
      std::erase_if(queue_, [](const auto& entry) { return entry.expired(); });
      sweepAt_ = 2 * byHost_.size() + kMostThreads;
    }
    auto lookup = std::make_shared<Lookup>(host);
    byHost_[host] = lookup;
    return lookup;
  }

  // Only a plain kernel thread may call this, because a new thread inherits its creator's CPUs.
  void start(const std::shared_ptr<Lookup>& lookup) noexcept {
    if (lookup->isStarted.exchange(true)) return;
    try {
      {
        const std::lock_guard lock(mutex_);
        if (threads_ == kMostThreads) return queue_.push_back(lookup);
        ++threads_;
      }
      startThread(lookup);
    } catch (const std::system_error& error) {
      finish(*lookup, {{}, error.code()});
    } catch (const std::bad_alloc&) {
      finish(*lookup, {{}, {ENOMEM, std::system_category()}});
    }
  }

 private:
  void startThread(const std::shared_ptr<Lookup>& lookup) try {
    std::thread(&Lookups::serve, this, lookup).detach();
  } catch (...) {
    const std::lock_guard lock(mutex_);
    --threads_;
    throw;
  }

  void serve(std::shared_ptr<Lookup> lookup) {
    ::pthread_setname_np(::pthread_self(), "weft-lookup");
    for (; lookup; lookup = takeNext()) finish(*lookup, askNameService(lookup->host));
  }

  // If it returns null, the calling thread no longer counts.
  std::shared_ptr<Lookup> takeNext() {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Lookup> next;
    for (; !next && !queue_.empty(); queue_.pop_front()) next = queue_.front().lock();
    if (!next) --threads_;
    return next;
  }

  void finish(Lookup& lookup, Answer answer) {
    {
      const std::lock_guard lock(mutex_);
      byHost_.erase(lookup.host);
    }
    lookup.answer = std::move(answer);
    lookup.finished.done();
  }

  // It guards the rest.
  KernelMutex mutex_;
  std::map<std::string, std::weak_ptr<Lookup>> byHost_;
  std::size_t sweepAt_ = kMostThreads;
  // The lookups that found all threads busy, oldest first.
  std::list<std::weak_ptr<Lookup>> queue_;
  int threads_ = 0;
};

}  // namespace

Answer lookUp(const std::string& host, Deadline deadline, const std::stop_token& stop) {
  Lookups& lookups = Lookups::instance();
  const std::shared_ptr<Lookup> lookup = lookups.find(host);
  if (Dispatcher::current() == nullptr) {
    lookups.start(lookup);
  } else if (!lookup->isStarted.load()) {
    // Another thread waits for a helper, since that wait cannot be cut short either.
    const auto start = [&lookups, lookup] { weft::runBlocking([&] { lookups.start(lookup); }); };
    std::ignore = createThreadOrWait(start, kDefaultClass, deadline, stop);
  }
  if (lookup->finished.wait(deadline, stop)) {
    Answer answer = lookup->answer;
    support::noteRelease(&lookup->finished);
    return answer;
  }
  return {
      {},
      std::make_error_code(isStopped(stop) ? std::errc::operation_canceled : std::errc::timed_out)};
}

}  // namespace weft::detail
