// Looking up names. The C library's resolver waits through calls of its own, which cannot be
// wrapped, so a lookup is made on one of runBlocking()'s kernel threads.

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include "clients/wrapping.h"
#include "weft/blocking_call.h"
#include "weft/detail/inline_edges.h"

namespace weft::clients {

const char kNames = 0;

namespace {

// Makes `call` off the core, and brings back its result and errno.
template <typename Call>
int callOffCore(Call call) {
  int result = 0;
  int error = errno;
  serveCall([&] {
    runBlocking([&] {
      errno = error;
      result = call();
      error = errno;
    });
    return 0;
  });
  errno = error;
  return result;
}

int originalGetaddrinfo(const char* host, const char* service, const addrinfo* hints,
                        addrinfo** found) {
  return WEFT_NEXT(getaddrinfo)(host, service, hints, found);
}

bool isNumeric(const char* host, const addrinfo* hints) {
  in6_addr address{};
  return host == nullptr || (hints != nullptr && (hints->ai_flags & AI_NUMERICHOST) != 0) ||
         ::inet_pton(AF_INET, host, &address) == 1 || ::inet_pton(AF_INET6, host, &address) == 1;
}

// A call of getaddrinfo() that its caller may abandon, since nothing can interrupt it. The caller
// and the thread that makes the call share it.
class Lookup {
 public:
  Lookup(const char* host, const char* service, const addrinfo* hints) : host_(host) {
    if (service != nullptr) service_ = service;
    if (hints != nullptr) hints_ = *hints;
    if (done_ < 0) throw std::system_error(errno, std::system_category());
  }
  Lookup(const Lookup&) = delete;
  Lookup& operator=(const Lookup&) = delete;
  ~Lookup() {
    WEFT_NOTE_ACQUIRE(this);
    if (found_ != nullptr) ::freeaddrinfo(found_);
    ::close(done_);
  }

  // For a plain kernel thread.
  void perform() {
    const int result = originalGetaddrinfo(host_.c_str(), service_ ? service_->c_str() : nullptr,
                                           hints_ ? &*hints_ : nullptr, &found_);
    error_ = errno;
    WEFT_NOTE_RELEASE(this);
    result_.store(result, std::memory_order_release);
    ::eventfd_write(done_, 1);
    WEFT_NOTE_RELEASE(this);
  }

  // Sets `result` and `found` as getaddrinfo() does, or fails if that would set errno.
  long await(int& result, addrinfo** found) {
    const long ready = awaitEvent(done_, POLLIN, {});
    WEFT_NOTE_RELEASE(this);
    if (ready < 0) return ready;
    result = result_.load(std::memory_order_acquire);
    WEFT_NOTE_ACQUIRE(this);
    if (result == 0) *found = std::exchange(found_, nullptr);
    return result == EAI_SYSTEM ? -error_ : 0;
  }

 private:
  const std::string host_;
  std::optional<std::string> service_;
  std::optional<addrinfo> hints_;
  const int done_ = ::eventfd(0, EFD_CLOEXEC);
  addrinfo* found_ = nullptr;
  int error_ = 0;
  std::atomic<int> result_{0};
};

// The lookup gets a kernel thread of its own. Abandoned ones then neither use up the threads of
// runBlocking() nor keep the runtime from stopping.
long lookUpWithinLimit(const char* host, const char* service, const addrinfo* hints, int& result,
                       addrinfo** found) try {
  if (const long failure = checkLimit()) return failure;
  const auto lookup = std::make_shared<Lookup>(host, service, hints);
  const auto start = [&] { std::thread([lookup] { lookup->perform(); }).detach(); };
  // A thread that is started on a core would compete for that core's CPU.
  mayPark() ? runBlocking(start) : start();
  return lookup->await(result, found);
} catch (const std::system_error& error) {
  return -error.code().value();
} catch (const std::bad_alloc&) {
  return -ENOMEM;
}

}  // namespace

WEFT_WRAPPER int getaddrinfo(const char* host, const char* service, const addrinfo* hints,
                             addrinfo** found) {
  const auto call = [&] { return originalGetaddrinfo(host, service, hints, found); };
  if (!isCallerServed() || isNumeric(host, hints)) return call();
  if (currentLimit() == nullptr) return callOffCore(call);
  int result = EAI_SYSTEM;
  serveCall([&] { return lookUpWithinLimit(host, service, hints, result, found); });
  return result;
}

WEFT_WRAPPER int getnameinfo(const sockaddr* address, socklen_t length, char* host,
                             socklen_t hostRoom, char* service, socklen_t serviceRoom, int flags) {
  const auto call = [&] {
    return WEFT_NEXT(getnameinfo)(address, length, host, hostRoom, service, serviceRoom, flags);
  };
  const bool looksUp = host != nullptr && (flags & NI_NUMERICHOST) == 0;
  return looksUp && mayPark() ? callOffCore(call) : call();
}

WEFT_WRAPPER int gethostbyname_r(const char* name, hostent* entry, char* buffer, size_t room,
                                 hostent** found, int* error) {
  const auto call = [&] {
    return WEFT_NEXT(gethostbyname_r)(name, entry, buffer, room, found, error);
  };
  return mayPark() ? callOffCore(call) : call();
}

WEFT_WRAPPER int gethostbyname2_r(const char* name, int family, hostent* entry, char* buffer,
                                  size_t room, hostent** found, int* error) {
  const auto call = [&] {
    return WEFT_NEXT(gethostbyname2_r)(name, family, entry, buffer, room, found, error);
  };
  return mayPark() ? callOffCore(call) : call();
}

WEFT_WRAPPER int gethostbyaddr_r(const void* address, socklen_t length, int family, hostent* entry,
                                 char* buffer, size_t room, hostent** found, int* error) {
  const auto call = [&] {
    return WEFT_NEXT(gethostbyaddr_r)(address, length, family, entry, buffer, room, found, error);
  };
  return mayPark() ? callOffCore(call) : call();
}

}  // namespace weft::clients
