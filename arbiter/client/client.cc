#include "weft/arbiter/client.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>
#include <utility>

#include "arbiter/io_choice.h"
#include "arbiter/protected_thread.h"
#include "client/client_listing.h"
#include "client/load_average.h"
#include "client/session.h"
#include "protocol/channel.h"
#include "support/refusals.h"

namespace weft::arbiter {
namespace {

// What mustReleaseCore() reads. It is trivial and in static TLS, so no access calls anything.
struct HeldCore {
  const std::atomic<std::uint32_t>* word;  // Null if the thread has no core.
  const std::atomic<bool>* revoked;
  std::uint32_t state;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local HeldCore heldCore{};

// The calling thread's entry in a session. It keeps alive what heldCore points to, and gives the
// entry and any core back when the thread exits.
struct OwnEntry {
  ~OwnEntry() { leave(); }

  void leave() {
    heldCore = {};
    if (session) session->returnEntry(index);
    session.reset();
  }

  std::shared_ptr<Session> session;
  std::uint32_t index = 0;
};
thread_local OwnEntry ownEntry;

// Starts a thread that none of the host program's signals are delivered to.
template <typename Function>
std::thread startQuietThread(Function function) {
  struct Mask {
    Mask() {
      sigset_t all;
      ::sigfillset(&all);
      ::pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~Mask() { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before;
  } const mask;
  return support::startThread(function);
}

// Takes over `fd` if it is a live connection. A descriptor of another kind is left alone: the host
// program has closed ours and reused the number.
support::FileDescriptor adoptConnection(int fd) {
  int type = 0;
  socklen_t size = sizeof type;
  if (::getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) != 0 || type != SOCK_SEQPACKET) return {};
  support::FileDescriptor connection(fd);
  if (waitForHangUp(fd, 0)) return {};
  ::fcntl(fd, F_SETFD, FD_CLOEXEC);
  connection.moveOutOfTheWay();
  return connection;
}

// The CoreSource that connect() returns. It has one Session at a time. Its watcher thread notices
// when the arbiter goes away, and opens a new session with the next one. The application owns it,
// and any thread may call it.
class Client final : public CoreSource {
 public:
  explicit Client(const ClientOptions& options) : path_(options.socket) {
    auto connection = adoptConnection(options.connection);
    session_ = std::make_shared<Session>(connection ? std::move(connection) : connectTo(path_));
    session_->sayHello(path_);
    maxCores_ = session_->maxCores();
    watcher_ = startQuietThread([this, first = session_.get()] { watch(first); });
  }

  ~Client() override {
    shutdown();
    watcher_.join();
  }

  int maxCores() const override { return maxCores_; }

  void setRequestedCores(const CoreRequest& request) override {
    // Sending under the lock keeps concurrent requests in the order that request_ saw.
    const std::lock_guard lock(mutex_);
    if (request == request_) return;
    request_ = request;
    if (session_) session_->send(makeRequestMessage(request));
  }

  void keepCore(const Grant& grant, bool keep) override {
    const std::lock_guard lock(mutex_);
    if (session_) session_->keep(grant.id, keep);
  }

  void reportLoad(const Load& load) override {
    const std::lock_guard lock(mutex_);
    load_.add(load, std::chrono::steady_clock::now());
    if (session_) session_->publish(load_.record());
  }

  std::optional<Grant> blockUntilCoreAvailable() override {
    heldCore = {};
    while (const auto session = awaitSession()) {
      if (ownEntry.session != session) {
        ownEntry.leave();
        const auto entry = session->takeEntry();
        if (!entry) continue;
        ownEntry.session = session;
        ownEntry.index = *entry;
      }
      if (const auto held = session->block(ownEntry.index)) {
        heldCore = {held->word, &session->revoked(), held->state};
        return Grant{.cpu = held->cpu,
                     .exclusive = !held->lent,
                     .lent = held->lent,
                     .id = session->grantId(ownEntry.index)};
      }
    }
    ownEntry.leave();
    return std::nullopt;
  }

  bool mustReleaseCore() const noexcept override {
    // Relaxed: the answer guards no data, and a late one is caught by the next poll.
    const HeldCore& held = heldCore;
    return held.word == nullptr || held.word->load(std::memory_order_relaxed) != held.state ||
           held.revoked->load(std::memory_order_relaxed);
  }

  void shutdown() noexcept override {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    const auto session = session_ ? session_ : candidate_;
    changed_.notify_all();
    lock.unlock();
    if (session) session->sayGoodbye();
  }

  void protectCallingThread() noexcept {
    const std::lock_guard lock(mutex_);
    sharedThread_ = ::gettid();
    if (session_) session_->protect(sharedThread_);
  }

  void reportIoChoice(IoChoice choice) noexcept {
    const std::lock_guard lock(mutex_);
    if (std::exchange(ioChoice_, choice) != choice && session_) session_->describeIo(choice);
  }

 private:
  // The live session, or null once shutdown is complete.
  std::shared_ptr<Session> awaitSession() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return session_ || stopping_; });
    return session_;
  }

  // The watcher thread. It alone replaces session_, so its plain pointer stays valid.
  void watch(Session* session) {
    ::pthread_setname_np(::pthread_self(), "weft-client");
    for (; session != nullptr; session = reconnect()) {
      session->serveUntilHangUp();
      std::unique_lock lock(mutex_);
      const auto lost = std::move(session_);
      lock.unlock();
      lost->end();
    }
  }

  // Tries until an arbiter accepts us. Null after shutdown().
  Session* reconnect() {
    constexpr std::chrono::milliseconds kLongestPause(500);
    for (std::chrono::milliseconds pause(10);; pause = std::min(pause * 2, kLongestPause)) {
      std::unique_lock lock(mutex_);
      candidate_.reset();
      if (changed_.wait_for(lock, pause, [&] { return stopping_; })) return nullptr;
      lock.unlock();
      try {
        const auto session = std::make_shared<Session>(connectTo(path_));
        lock.lock();
        if (stopping_) return nullptr;
        candidate_ = session;
        lock.unlock();
        session->sayHello(path_);
      } catch (const std::exception&) {
        continue;
      }
      lock.lock();
      session_ = std::move(candidate_);
      session_->send(makeRequestMessage(request_));
      if (sharedThread_ != 0) session_->protect(sharedThread_);
      if (ioChoice_) session_->describeIo(*ioChoice_);
      session_->publish(load_.record());
      changed_.notify_all();
      return session_.get();
    }
  }

  const ClientListing listing_{*this};
  const std::string path_;
  int maxCores_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  // Null while there is no arbiter.
  std::shared_ptr<Session> session_;
  // A session whose hello is under way, here so that shutdown() can cut that short.
  std::shared_ptr<Session> candidate_;
  CoreRequest request_;
  // The thread that last called protectCallingThread(), or 0.
  pid_t sharedThread_ = 0;
  std::optional<IoChoice> ioChoice_;
  LoadAverage load_{std::chrono::steady_clock::now()};
  bool stopping_ = false;

  std::thread watcher_;
};

}  // namespace

std::unique_ptr<CoreSource> connect(const ClientOptions& options) {
  return std::make_unique<Client>(options);
}

void protectCallingThread(CoreSource& source) noexcept {
  if (ClientListing::contains(source)) static_cast<Client&>(source).protectCallingThread();
}

void reportIoChoice(CoreSource& source, IoChoice choice) noexcept {
  if (ClientListing::contains(source)) static_cast<Client&>(source).reportIoChoice(choice);
}

}  // namespace weft::arbiter
