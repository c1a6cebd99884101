#include "io/uring_backend.h"

#ifndef WEFT_HAS_LIBURING

std::unique_ptr<weft::detail::IoBackend> weft::detail::makeUringBackend(EpollBackend&) {
  errno = ENOSYS;
  return nullptr;
}

#else

#include <sys/eventfd.h>

#include <algorithm>
#include <boost/circular_buffer.hpp>
#include <mutex>
#include <span>
#include <vector>

#include "io/read_ahead.h"
#include "io/ring.h"
#include "io/transfer_batch.h"
#include "sched/dispatcher.h"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// The tags of requests. Any greater number is the address of an Inbox.
enum Tag : std::uint64_t {
  kIgnored,
  kOwnSet,
  kSharedSet,
  kInterrupts,
  kDeviceProbe,
  kFirstTransfer,
  kLastTransfer = kFirstTransfer + TransferBatch::kCapacity - 1,
};

// A ring saves nothing on fewer calls than this.
constexpr std::size_t kSmallestBatch = 3;

// After this many polls that found the core's set empty, the ring takes over watching it.
constexpr int kQuietPolls = 64;

// So many descriptors with news can wait for a poll to report them. More are reported at once.
constexpr std::size_t kMostNews = 2048;

// A core that leaves with at most this many descriptors wakes their threads, which arm them on
// other cores. That spares those cores from polling the shared set. Waking many would look like
// load and bring a core back, which would wake them again when it left.
constexpr std::size_t kMostWokenAtLeaving = 32;

// The kernel forgets a device a minute after a request last waited for one of its sockets.
constexpr auto kDeviceReminder = 10s;

// One core's I/O by completion. The core's CoreIo owns it, and IoBackend says which threads may
// call what. The core's Ring makes each pass's sends and receives (TransferBatch), reads ahead
// where that is wanted (ReadAhead), and is where the core sleeps.
//
// Edges come from an epoll set of the core's own, and not from requests in the ring. A request
// keeps its file open, and only the core's kernel thread can cancel it or see it complete. With a
// set, any thread can close a descriptor at once, or take the events of a stalled core. The ring
// watches the set as a whole while that is quiet, so that finding no event takes no system call.
class UringBackend final : public IoBackend, private ReadAhead::Observer {
 public:
  explicit UringBackend(EpollBackend& sharedSet) : sharedSet_(sharedSet) {}

  // Returns 0 or an error number.
  int open() {
    if (const int error = ring_.open()) return error;
    set_ = support::FileDescriptor(::epoll_create1(EPOLL_CLOEXEC));
    interrupts_ = support::FileDescriptor(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    return set_ && interrupts_ ? 0 : errno;
  }

  bool isPerCore() const override { return true; }

  std::error_code arm(IoState& state) override {
    const std::lock_guard lock(mutex_);
    if (const long result = control(EPOLL_CTL_ADD, state); result < 0) {
      return {static_cast<int>(-result), std::system_category()};
    }
    armed_.push_back(state);
    state.isArmedOnCore.store(true, std::memory_order_relaxed);
    state.armedIn.store(this, std::memory_order_release);
    return {};
  }

  void disarm(IoState& state) override {
    const std::lock_guard lock(mutex_);
    if (state.armedIn.load(std::memory_order_relaxed) == this) remove(state);
  }

  void disarmAll() override {
    flush();
    Lock lock(mutex_);
    const bool hasMany = armed_.size() > kMostWokenAtLeaving;
    while (!armed_.empty()) {
      IoState& state = armed_.front();
      if (hasMany && tryMoveToSharedSet(state)) continue;
      remove(state);
      state.reportEdge(0);
    }
    while (readAhead_.hasRequests()) enter(lock, kNever);
    for (; !news_.empty(); news_.pop_front()) news_.front()->reportEdge(0);
    hasNews_.store(false, std::memory_order_relaxed);
    // The core's next grant may be a loan.
    if (!devices_.empty()) ring_.setBusyPolling({});
    devices_.clear();
  }

  void readAhead(IoState& state) override {
    Lock lock(mutex_);
    if (state.armedIn.load(std::memory_order_relaxed) != this) return;
    if (state.ended.load(std::memory_order_relaxed) || !readAhead_.start(ring_, state)) return;
    control(EPOLL_CTL_MOD, state);
    enter(lock);
  }

  long transfer(const Transfer& transfer, Dispatcher& core) override {
    TransferBatch::Entry entry{transfer};
    if (!batch_.tryAdd(entry)) return transfer.makeCall();
    core.yield();
    if (!entry.isDone()) {
      if (Dispatcher::current() == &core) {
        flush();
      } else if (batch_.withdraw(entry)) {
        return transfer.makeCall();
      }
    }
    return entry.result.load(std::memory_order_relaxed);
  }

  Time batchSince() const override { return batch_.since(); }

  void flush() override {
    batch_.flush([&](std::span<TransferBatch::Entry* const> entries) {
      if (entries.size() < kSmallestBatch) {
        for (auto* entry : entries) entry->finish(entry->transfer.makeCall());
        return;
      }
      inFlight_ = entries;
      for (std::size_t index = 0; index < entries.size(); ++index) {
        const Transfer& call = entries[index]->transfer;
        ring_.add(kFirstTransfer + index, [&](io_uring_sqe* request) {
          io_uring_prep_rw(call.isSend ? IORING_OP_SEND : IORING_OP_RECV, request, call.fd,
                           call.bytes, call.size, 0);
          request->msg_flags = call.flags();
        });
      }
      // None of them waits, so one entry is all that it takes as a rule.
      Lock lock(mutex_);
      for (awaited_ = entries.size(); awaited_ != 0;) enter(lock);
    });
  }

  bool hasOwnEvents() const override {
    return ring_.hasWork() || hasNews_.load(std::memory_order_relaxed) ||
           readAhead_.hasCancellations() || batch_.since() != kNever;
  }

  bool needsPolling() const override {
    return !isSetWatched() || isSharedSetReadable_ || hasOwnEvents();
  }

  void poll(unsigned moveEvery) override {
    // If nothing is read ahead, the ring's work is most likely to say that the set has an event.
    // Going straight to the set then takes a system call out of that event's way.
    const bool triesSetFirst = ring_.hasWork() && !readAhead_.hasRequests();
    if (!triesSetFirst && (readAhead_.hasCancellations() ||
                           (ring_.hasWork() && !hasNews_.load(std::memory_order_relaxed)))) {
      enter();
    }
    int count = 0;
    if (triesSetFirst || !isSetWatched()) {
      count = pollSet(moveEvery);
      quietPolls_ = count != 0 ? 0 : quietPolls_ + 1;
      if (quietPolls_ >= kQuietPolls) watchSet();
      if (count == 0 && (triesSetFirst || isSetWatched())) enter();
    }
    reportNews(std::max(SharedEvents::kBatch - count, SharedEvents::kBatch / 4), moveEvery);
    // A set without descriptors can be readable too, and would then end every sleep at once.
    if (std::exchange(isSharedSetReadable_, false) || sharedSet_.hasDescriptors()) {
      sharedSet_.poll();
    }
  }

  void surrenderEvents() override {
    batch_.rescue();
    if (isSetWatched() && !hasOwnEvents()) return;
    // Nothing tells which of the sockets that are read ahead have input, so the set must watch all.
    while (ring_.hasWork() && stopOneFeed()) {
    }
    reportNews(SharedEvents::kBatch, 1);
    pollSet(1);
  }

  void sleep(const Sleep& sleep, SharedEvents& /*taken*/) override {
    watchSet();
    if (sleep.watchesSharedSet && !std::exchange(isSharedSetWatched_, true)) {
      ring_.add(kSharedSet,
                [&](auto* sqe) { io_uring_prep_poll_add(sqe, sharedSet_.fd(), POLLIN); });
    }
    // Each write to the eventfd is an edge, so it never has to be read.
    if (!std::exchange(areInterruptsWatched_, true)) {
      ring_.add(kInterrupts,
                [&](auto* sqe) { io_uring_prep_poll_multishot(sqe, interrupts_.get(), POLLIN); });
    }
    Lock lock(mutex_);
    enter(lock, news_.empty() ? sleep.deadline : Ring::kNoWait);
  }

  void interrupt() override {
    const eventfd_t one = 1;
    rawSyscall(SYS_write, interrupts_.get(), reinterpret_cast<long>(&one), sizeof one);
  }

  // A ring learns of a device from a request that waits for one of its sockets. So this makes one
  // that would wait for good, and cancels it.
  bool prepareBusyPolling(int fd, unsigned device) override {
    if (devices_.empty() && !ring_.setBusyPolling(2 * kLongestBusyPoll)) return false;
    auto known = std::ranges::find(devices_, device, &Device::id);
    if (known == devices_.end()) known = devices_.insert(known, {device, Time()});
    if (const Time now = Clock::now(); now >= known->reminderDue) {
      known->reminderDue = now + kDeviceReminder;
      Lock lock(mutex_);
      ring_.add(kDeviceProbe, [&](auto* sqe) { io_uring_prep_poll_add(sqe, fd, POLLPRI); });
      ring_.add(kIgnored, [](auto* sqe) { io_uring_prep_cancel64(sqe, kDeviceProbe, 0); });
      for (++awaited_; awaited_ != 0;) enter(lock);
    }
    return true;
  }

 private:
  using Lock = std::unique_lock<KernelMutex>;
  using States = boost::intrusive::list<
      IoState, boost::intrusive::member_hook<IoState, boost::intrusive::list_member_hook<>,
                                             &IoState::hook> >;

  // A receive queue of a network device, by its NAPI id.
  struct Device {
    unsigned id;
    Time reminderDue;
  };

  // ---- The core's epoll set ----

  // Needs the mutex. Returns 0, or minus an error number.
  long control(int operation, IoState& state) {
    std::uint32_t events = EPOLLET | EPOLLRDHUP;
    if (state.feed.load(std::memory_order_relaxed) == nullptr) events |= EPOLLIN;
    if (state.hasWaitedToWrite.load(std::memory_order_relaxed)) events |= EPOLLOUT;
    epoll_event event{.events = events, .data = {.ptr = &state}};
    return rawSyscall(SYS_epoll_ctl, set_.get(), operation, state.fd,
                      reinterpret_cast<long>(&event));
  }

  // Needs the mutex.
  void remove(IoState& state) {
    if (state.feed.load(std::memory_order_relaxed) != nullptr) stopFeed(state);
    leaveSet(state);
    state.armedIn.store(nullptr, std::memory_order_release);
  }

  // Needs the mutex.
  void leaveSet(IoState& state) {
    control(EPOLL_CTL_DEL, state);
    armed_.erase(armed_.iterator_to(state));
    state.isArmedOnCore.store(false, std::memory_order_release);
  }

  // Needs the mutex. Other threads take the descriptor's mutex first, so this cannot wait for it.
  bool tryMoveToSharedSet(IoState& state) {
    const std::unique_lock lock(state.armMutex, std::try_to_lock);
    if (!lock) return false;
    // The feed ends first, so that a reader whom the shared set wakes goes to the socket.
    if (state.feed.load(std::memory_order_relaxed) != nullptr) stopFeed(state);
    if (!sharedSet_.inherit(state)) return false;
    leaveSet(state);
    return true;
  }

  bool isSetWatched() const { return isSetWatched_.load(std::memory_order_relaxed); }

  void watchSet() {
    quietPolls_ = 0;
    if (isSetWatched()) return;
    isSetWatched_.store(true, std::memory_order_relaxed);
    ring_.add(kOwnSet, [&](auto* sqe) { io_uring_prep_poll_add(sqe, set_.get(), POLLIN); });
  }

  // Returns the number of events that it has reported.
  int pollSet(unsigned moveEvery) {
    std::array<epoll_event, SharedEvents::kBatch> events;
    const long count = std::max(rawSyscall(SYS_epoll_pwait, set_.get(),
                                           reinterpret_cast<long>(events.data()), events.size(), 0),
                                0L);
    const auto taken = std::span(events).first(count);
    for (const epoll_event& event : taken) prefetchForWrite(event.data.ptr);
    for (const epoll_event& event : taken) {
      IoState& state = *static_cast<IoState*>(event.data.ptr);
      // The kernel has ordered this after arm() already, but a sanitizer cannot know.
      (void)state.armedIn.load(std::memory_order_acquire);
      if ((event.events & IoState::kEndEvents) != 0) noteEnd(state);
      report(state, event.events, moveEvery);
    }
    return static_cast<int>(count);
  }

  void report(IoState& state, std::uint32_t events, unsigned moveEvery) {
    if (moveEvery != 0 && reported_.fetch_add(1, std::memory_order_relaxed) % moveEvery == 0) {
      disarm(state);
    }
    state.reportEdge(events);
  }

  // ---- Reading ahead ----

  // Needs the mutex.
  void stopFeed(IoState& state) {
    readAhead_.stop(state);
    if (readAhead_.isInKernel()) interrupt();
  }

  // A multishot receive can miss a reset that arrives together with data.
  void noteEnd(IoState& state) {
    const std::lock_guard lock(mutex_);
    if (state.armedIn.load(std::memory_order_relaxed) != this) return;
    state.ended.store(true, std::memory_order_relaxed);
    if (state.feed.load(std::memory_order_relaxed) == nullptr) return;
    stopFeed(state);
    noteStopped(state);
  }

  // False if there is none, or if the core is not stalled after all.
  bool stopOneFeed() {
    const std::lock_guard lock(mutex_);
    IoState* const state = readAhead_.isInKernel() ? nullptr : readAhead_.anyFed();
    if (state == nullptr) return false;
    stopFeed(*state);
    noteStopped(*state);
    return true;
  }

  void noteStopped(IoState& state) override { control(EPOLL_CTL_MOD, state); }

  void noteNews(IoState& state) override {
    if (news_.full()) return state.reportEdge(0);
    news_.push_back(&state);
    hasNews_.store(true, std::memory_order_relaxed);
  }

  void reportNews(int most, unsigned moveEvery) {
    if (!hasNews_.load(std::memory_order_relaxed)) return;
    std::array<IoState*, SharedEvents::kBatch> states;
    int count = 0;
    {
      const std::lock_guard lock(mutex_);
      for (; count < most && !news_.empty(); news_.pop_front()) {
        prefetchForWrite(states[count++] = news_.front());
      }
      hasNews_.store(!news_.empty(), std::memory_order_relaxed);
    }
    for (IoState* state : std::span(states).first(count)) report(*state, 0, moveEvery);
  }

  // ---- Entering the kernel ----

  void enter() {
    Lock lock(mutex_);
    enter(lock);
  }

  void enter(Lock& lock, Time deadline = Ring::kNoWait) {
    readAhead_.beforeEntry(ring_);
    lock.unlock();
    ring_.enter(deadline);
    lock.lock();
    ring_.drain([&](const io_uring_cqe& completion) { complete(completion); });
    readAhead_.afterEntry();
  }

  void complete(const io_uring_cqe& completion) {
    const std::uint64_t tag = completion.user_data;
    if (tag > kLastTransfer) {
      readAhead_.complete(completion);
    } else if (tag >= kFirstTransfer) {
      inFlight_[tag - kFirstTransfer]->finish(completion.res);
      --awaited_;
    } else if (tag == kDeviceProbe) {
      --awaited_;
    } else if (tag == kOwnSet) {
      isSetWatched_.store(false, std::memory_order_relaxed);
    } else if (tag == kSharedSet) {
      isSharedSetWatched_ = false;
      isSharedSetReadable_ = true;
    } else if (tag == kInterrupts) {
      areInterruptsWatched_ = (completion.flags & IORING_CQE_F_MORE) != 0;
    }
  }

  EpollBackend& sharedSet_;
  support::FileDescriptor set_;
  support::FileDescriptor interrupts_;
  TransferBatch batch_;

  // It guards this group. The core does not hold it while it waits in the kernel.
  KernelMutex mutex_;
  States armed_;
  ReadAhead readAhead_{*this};
  // Descriptors whose waiters have yet to hear of what was read ahead, oldest first.
  boost::circular_buffer<IoState*> news_{kMostNews};

  // Any thread may read these.
  std::atomic<bool> hasNews_{false};
  std::atomic<bool> isSetWatched_{false};
  std::atomic<unsigned> reported_{0};

  // The rest is for the core's kernel thread. The ring is closed before its buffers are freed.
  Ring ring_;
  std::span<TransferBatch::Entry* const> inFlight_;
  // How many requests must complete before the caller may go on.
  std::size_t awaited_ = 0;
  int quietPolls_ = 0;
  bool areInterruptsWatched_ = false;
  bool isSharedSetWatched_ = false;
  bool isSharedSetReadable_ = false;
  std::vector<Device> devices_;
};

}  // namespace

std::unique_ptr<IoBackend> makeUringBackend(EpollBackend& sharedSet) {
  auto backend = std::make_unique<UringBackend>(sharedSet);
  const int error = backend->open();
  if (error == 0) return backend;
  backend.reset();
  errno = error;
  return nullptr;
}

}  // namespace weft::detail

#endif
