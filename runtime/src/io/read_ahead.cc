#include "io/read_ahead.h"

#include <new>

namespace weft::detail {

// Data is copied to its Inbox as soon as the core is out of the kernel, and the buffer is provided
// again. So each entry finds all buffers free, whatever the readers do.
struct ReadAhead::Buffers {
  static constexpr unsigned kCount = 1024;
  static constexpr unsigned kSize = 1024;
  // The list must begin a page, and pages have up to this size.
  static constexpr std::size_t kAlignment = 65536;

  io_uring_buf_ring* ring() { return reinterpret_cast<io_uring_buf_ring*>(list.data()); }

  // This leaves an entry's last field alone, because that of the first entry is the ring's tail.
  void provide(unsigned id) {
    io_uring_buf& entry = list[tail++ % kCount];
    entry.addr = reinterpret_cast<std::uintptr_t>(bytes[id].data());
    entry.len = kSize;
    entry.bid = id;
    __atomic_store_n(&list[0].resv, tail, __ATOMIC_RELEASE);
  }

  alignas(kAlignment) std::array<io_uring_buf, kCount> list{};
  std::uint16_t tail = 0;
  alignas(kCacheLine) std::array<std::array<std::byte, kSize>, kCount> bytes;
};

ReadAhead::ReadAhead(Observer& observer) : observer_(observer) {}
ReadAhead::~ReadAhead() = default;

bool ReadAhead::hasBuffers(Ring& ring) {
  if (buffers_ || wereBuffersRefused_) return !wereBuffersRefused_;
  buffers_.reset(new (std::nothrow) Buffers);
  wereBuffersRefused_ = !buffers_ || !ring.provide(buffers_->ring(), Buffers::kCount);
  if (wereBuffersRefused_) {
    buffers_.reset();
    return false;
  }
  for (unsigned id = 0; id < Buffers::kCount; ++id) buffers_->provide(id);
  return true;
}

bool ReadAhead::start(Ring& ring, IoState& state) {
  Inbox& inbox = *state.inbox;
  if ((!inbox.isListener() && !hasBuffers(ring)) || !inbox.tryBeginFeeding()) return false;
  inbox.keptAlive = state.inbox;
  state.feed.store(&inbox, std::memory_order_relaxed);
  fed_.push_back(inbox);
  requests_.fetch_add(1, std::memory_order_relaxed);
  ring.add(reinterpret_cast<std::uintptr_t>(&inbox), [&](io_uring_sqe* request) {
    if (inbox.isListener()) {
      io_uring_prep_multishot_accept(request, state.fd, nullptr, nullptr,
                                     SOCK_NONBLOCK | SOCK_CLOEXEC);
    } else {
      io_uring_prep_recv_multishot(request, state.fd, nullptr, 0, 0);
      request->flags |= IOSQE_BUFFER_SELECT;
      request->buf_group = 0;
    }
  });
  return true;
}

void ReadAhead::stop(IoState& state) {
  Inbox& inbox = *state.feed.exchange(nullptr, std::memory_order_relaxed);
  stopped_.splice(stopped_.end(), fed_, fed_.iterator_to(inbox));
  hasCancellations_.store(true, std::memory_order_relaxed);
  if (!isInKernel_) inbox.endFeeding();
}

void ReadAhead::beforeEntry(Ring& ring) {
  isInKernel_ = true;
  stopped_.clear_and_dispose([&](Inbox* inbox) {
    ring.add(0, [&](io_uring_sqe* request) { io_uring_prep_cancel(request, inbox, 0); });
  });
  hasCancellations_.store(false, std::memory_order_relaxed);
}

void ReadAhead::afterEntry() {
  isInKernel_ = false;
  for (Inbox& inbox : stopped_) {
    inbox.endFeeding();
    observer_.noteNews(inbox.state());
  }
}

void ReadAhead::complete(const io_uring_cqe& completion) {
  Inbox& inbox = *reinterpret_cast<Inbox*>(completion.user_data);
  IoState& state = inbox.state();
  const Inbox::Added added = deliver(inbox, completion);
  const bool isLast = (completion.flags & IORING_CQE_F_MORE) == 0;
  // The descriptor may have been closed since, and its IoState be another's.
  if ((isLast || added.isFull) && state.feed.load(std::memory_order_relaxed) == &inbox) {
    stop(state);
    observer_.noteStopped(state);
  }
  if (isLast) finish(inbox, completion.res);
  // The readers of an inherited descriptor hear of their input from the shared set.
  const bool isSilent =
      completion.res == -ECANCELED && state.isInherited.load(std::memory_order_relaxed);
  if (added.wasEmpty || (isLast && !isSilent)) observer_.noteNews(state);
}

Inbox::Added ReadAhead::deliver(Inbox& inbox, const io_uring_cqe& completion) {
  Inbox::Added added{};
  if (inbox.isListener()) {
    if (completion.res >= 0) added = inbox.add(std::as_bytes(std::span(&completion.res, 1)));
  } else if ((completion.flags & IORING_CQE_F_BUFFER) != 0) {
    const unsigned id = completion.flags >> IORING_CQE_BUFFER_SHIFT;
    if (completion.res > 0) added = inbox.add(std::span(buffers_->bytes[id]).first(completion.res));
    buffers_->provide(id);
  }
  return added;
}

// The end of the stream needs no record, because the socket goes on reporting it.
void ReadAhead::finish(Inbox& inbox, int result) {
  if (result < 0 && result != -ECANCELED && result != -ENOBUFS) inbox.fail(-result);
  if (inbox.hook.is_linked()) stopped_.erase(stopped_.iterator_to(inbox));
  requests_.fetch_sub(1, std::memory_order_relaxed);
  const std::shared_ptr<Inbox> last = std::move(inbox.keptAlive);
  inbox.endFeeding();
  inbox.endHolding();
}

}  // namespace weft::detail
