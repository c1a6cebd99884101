#include "io/uring_backend.h"

#ifndef WEFT_HAS_LIBURING

std::unique_ptr<weft::detail::IoBackend> weft::detail::makeUringBackend(EpollBackend&) {
  return nullptr;
}

#else

#include <liburing.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <span>

namespace weft::detail {
namespace {

// Requests are submitted as they are made, but each armed descriptor may have an event waiting. If
// more do than fit, the kernel keeps the rest aside and disarms them.
constexpr unsigned kRequests = 2 * SharedEvents::kBatch;
constexpr unsigned kEvents = 16384;

// What a request carries in place of an IoState.
constexpr std::uint64_t kIgnored = 0;
constexpr std::uint64_t kSharedSet = 1;

// The descriptors that are armed on one core, each as a multishot poll in the core's io_uring. The
// core's CoreIo owns it, and IoBackend says which threads may call what.
class UringBackend final : public IoBackend {
 public:
  explicit UringBackend(EpollBackend& sharedSet) : sharedSet_(sharedSet) {}

  ~UringBackend() override {
    if (open_) ::io_uring_queue_exit(&ring_);
  }

  bool open() {
    // The kernel then raises a flag for its pending work, instead of interrupting the core.
    io_uring_params parameters{.cq_entries = kEvents,
                               .flags = IORING_SETUP_CQSIZE | IORING_SETUP_SUBMIT_ALL |
                                        IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG};
    open_ = ::io_uring_queue_init_params(kRequests, &ring_, &parameters) == 0;
    if (!open_) return false;
    // This operation came with Linux 6.1. Before that version, multishot polls could lose events.
    io_uring_probe* const probe = ::io_uring_get_probe_ring(&ring_);
    const bool recent = probe != nullptr && io_uring_opcode_supported(probe, IORING_OP_SENDMSG_ZC);
    ::io_uring_free_probe(probe);
    return recent;
  }

  std::error_code arm(IoState& state) override {
    state.armedIn.store(this, std::memory_order_release);
    const std::lock_guard lock(mutex_);
    ++armed_;
    submit([&](io_uring_sqe* request) {
      io_uring_prep_poll_multishot(request, state.fd, IoState::kEvents);
      io_uring_sqe_set_data(request, &state);
    });
    return {};
  }

  void disarm(IoState& state) override {
    const std::lock_guard lock(mutex_);
    submit([&](io_uring_sqe* request) {
      io_uring_prep_poll_remove(request, reinterpret_cast<std::uintptr_t>(&state));
    });
  }

  bool hasOwnEvents() const override {
    return load(ring_.cq.khead) != load(ring_.cq.ktail) || needsKernel();
  }

  bool isPerCore() const override { return true; }

  void poll(unsigned moveEvery) override {
    if (hasOwnEvents()) reap(moveEvery);
    // A set without descriptors can be readable too, and would then end every sleep at once.
    const bool wasReadable = sharedSetIsReadable_.load(std::memory_order_relaxed);
    if (wasReadable) sharedSetIsReadable_.store(false, std::memory_order_relaxed);
    if (wasReadable || sharedSet_.hasDescriptors()) sharedSet_.poll();
  }

  void surrenderEvents() override {
    if (!hasOwnEvents()) return;
    reap(1);
    // The core may have gone to sleep meanwhile, and this taken the event that was to wake it.
    interrupt();
  }

  void disarmAll() override {
    Backoff backoff;
    for (bool anyArmed = true; anyArmed; backoff.pause()) {
      anyArmed = cancelAll();
      while (hasOwnEvents()) reap(0);
    }
  }

  void sleep(Time deadline, bool watchesSharedSet, SharedEvents& /*taken*/) override {
    if (watchesSharedSet && !watchingSharedSet_.exchange(true, std::memory_order_relaxed)) {
      const std::lock_guard lock(mutex_);
      submit([&](io_uring_sqe* request) {
        io_uring_prep_poll_add(request, sharedSet_.fd(), POLLIN);
        io_uring_sqe_set_data64(request, kSharedSet);
      });
    }
    const timespec timeout = toTimespec(std::max(deadline - Clock::now(), Nanoseconds{}));
    const io_uring_getevents_arg limit{
        .ts = deadline == kNever ? 0 : reinterpret_cast<std::uintptr_t>(&timeout)};
    // Not through liburing, which would look at queues that others change under the mutex.
    rawSyscall(SYS_io_uring_enter, ring_.ring_fd, 0, 1,
               IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, reinterpret_cast<long>(&limit),
               sizeof limit);
  }

  void interrupt() override {
    const std::lock_guard lock(mutex_);
    submit(io_uring_prep_nop);
  }

 private:
  struct Event {
    IoState* state;
    std::uint32_t events;
    bool isLast;
  };

  static unsigned load(const unsigned* word) { return __atomic_load_n(word, __ATOMIC_RELAXED); }

  void reap(unsigned moveEvery) {
    std::array<Event, SharedEvents::kBatch> events;
    const unsigned count = take(events);
    for (const Event& event : std::span(events).first(count)) {
      if (event.isLast) {
        event.state->armedIn.store(nullptr, std::memory_order_release);
      } else if (moveEvery != 0 &&
                 reaped_.fetch_add(1, std::memory_order_relaxed) % moveEvery == 0) {
        disarm(*event.state);
      }
      event.state->reportEdge(event.events);
    }
  }

  bool needsKernel() const {
    return (load(ring_.sq.kflags) & (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW)) != 0;
  }

  // Needs the mutex. The kernel refuses only while it is short of memory.
  template <typename Prepare>
  void submit(Prepare prepare) {
    io_uring_sqe* const request = io_uring_get_sqe(&ring_);
    io_uring_sqe_set_data64(request, kIgnored);
    prepare(request);
    for (Backoff backoff; ::io_uring_submit(&ring_) < 1;) backoff.pause();
  }

  unsigned take(std::array<Event, SharedEvents::kBatch>& events) {
    const std::lock_guard lock(mutex_);
    if (needsKernel()) ::io_uring_get_events(&ring_);
    std::array<io_uring_cqe*, SharedEvents::kBatch> results;
    const unsigned ready = std::min<unsigned>(io_uring_cq_ready(&ring_), results.size());
    const unsigned taken =
        ready == 0 ? 0 : ::io_uring_peek_batch_cqe(&ring_, results.data(), ready);
    unsigned count = 0;
    for (const io_uring_cqe* result : std::span(results).first(taken)) {
      if (result->user_data == kSharedSet) {
        watchingSharedSet_.store(false, std::memory_order_relaxed);
        sharedSetIsReadable_.store(true, std::memory_order_relaxed);
      }
      if (result->user_data <= kSharedSet) continue;
      auto* const state = static_cast<IoState*>(io_uring_cqe_get_data(result));
      prefetchForWrite(state);
      const bool isLast = (result->flags & IORING_CQE_F_MORE) == 0;
      if (isLast) --armed_;
      events[count++] = {state, static_cast<std::uint32_t>(std::max(result->res, 0)), isLast};
    }
    io_uring_cq_advance(&ring_, taken);
    return count;
  }

  // False if nothing is armed.
  bool cancelAll() {
    const std::lock_guard lock(mutex_);
    if (armed_ == 0) return false;
    submit(
        [](io_uring_sqe* request) { io_uring_prep_cancel64(request, 0, IORING_ASYNC_CANCEL_ANY); });
    return true;
  }

  EpollBackend& sharedSet_;
  io_uring ring_{};
  bool open_ = false;
  // Guards both queues and armed_.
  KernelMutex mutex_;
  long armed_ = 0;
  std::atomic<bool> watchingSharedSet_{false};
  std::atomic<bool> sharedSetIsReadable_{false};
  std::atomic<unsigned> reaped_{0};
};

}  // namespace

std::unique_ptr<IoBackend> makeUringBackend(EpollBackend& sharedSet) {
  auto ring = std::make_unique<UringBackend>(sharedSet);
  return ring->open() ? std::move(ring) : nullptr;
}

}  // namespace weft::detail

#endif
