#pragma once

#include <array>
#include <atomic>
#include <boost/intrusive/list.hpp>
#include <memory>

#include "io/inbox.h"
#include "io/io_state.h"
#include "io/ring.h"

namespace weft::detail {

// The multishot receives and accepts of one core's ring, and the provided buffers that they fill. A
// UringBackend owns it, and calls it under its mutex. Only the core's kernel thread may call what
// takes the Ring.
//
// Only that thread can cancel a request, and it may be stalled. Yet any thread can stop() a feed,
// because the request takes no data while the core is outside the kernel, and the core's next entry
// cancels it before it can take any. If the core is inside, the feed ends when it comes out.
class ReadAhead {
 public:
  // Is told what became of the feeds. UringBackend implements it.
  class Observer {
   public:
    // The descriptor's waiters should look again.
    virtual void noteNews(IoState& state) = 0;
    // `state.feed` has become null, so the descriptor's input needs watching again.
    virtual void noteStopped(IoState& state) = 0;

   protected:
    ~Observer() = default;
  };

  explicit ReadAhead(Observer& observer);
  ~ReadAhead();

  // Queues a request that feeds the descriptor's Inbox, and sets `state.feed`. The caller must
  // enter the kernel before it unlocks. False if the inbox or the kernel declines.
  bool start(Ring& ring, IoState& state);
  // Clears `state.feed`, which must be set.
  void stop(IoState& state);
  // A descriptor that is being fed, or null.
  IoState* anyFed() { return fed_.empty() ? nullptr : &fed_.front().state(); }

  // These two go round each entry to the kernel, and the completions come in between.
  void beforeEntry(Ring& ring);
  void afterEntry();
  bool isInKernel() const { return isInKernel_; }
  // A request's tag is the address of its Inbox.
  void complete(const io_uring_cqe& completion);

  // These two need no mutex. The first counts requests that are being cancelled too.
  bool hasRequests() const { return requests_.load(std::memory_order_relaxed) != 0; }
  bool hasCancellations() const { return hasCancellations_.load(std::memory_order_relaxed); }

 private:
  struct Buffers;
  using Inboxes = boost::intrusive::list<
      Inbox,
      boost::intrusive::member_hook<Inbox, boost::intrusive::list_member_hook<>, &Inbox::hook>,
      boost::intrusive::constant_time_size<false>>;

  bool hasBuffers(Ring& ring);
  Inbox::Added deliver(Inbox& inbox, const io_uring_cqe& completion);
  void finish(Inbox& inbox, int result);

  Observer& observer_;
  // Made for the first request.
  std::unique_ptr<Buffers> buffers_;
  bool wereBuffersRefused_ = false;
  bool isInKernel_ = false;
  Inboxes fed_;
  // Those that have been stopped, and whose requests have yet to be cancelled.
  Inboxes stopped_;
  std::atomic<int> requests_{0};
  std::atomic<bool> hasCancellations_{false};
};

}  // namespace weft::detail
