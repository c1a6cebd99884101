#include "host/writes/write_holder.h"

#include "host/profiles/server_profile.h"
#include "host/writes/second_core.h"

namespace weft::host {
namespace {

using namespace std::chrono_literals;
using Clock = Outbox::Clock;

// In a pass with fewer events, holding would delay a reply and save next to nothing.
constexpr long kEventsOfBusyPass = 4;

// A worker looks at the clock once in so many reads and writes, and sends a batch of the first age.
// The monitor sends one of the second, which only a worker with slow commands leaves behind.
constexpr unsigned kCallsPerLook = 8;
constexpr auto kDueAfter = 200us;
constexpr auto kOverdueAfter = 1ms;

}  // namespace

void WriteHolder::choose(HoldWrites choice) {
  if (choice == HoldWrites::kAuto && !profile().holdsWrites) choice = HoldWrites::kNever;
  if (choice != HoldWrites::kNever) ClientSocket::prepare();
  choice_ = choice;
}

void WriteHolder::sendOverdue() {
  for (Outbox* outbox = Outbox::first(); outbox != nullptr; outbox = outbox->next()) {
    if (outbox->fillingSince() <= Clock::now() - kOverdueAfter) outbox->send(kNoCore);
  }
}

WriteHolder::~WriteHolder() {
  if (outbox_ != nullptr) outbox_->giveBack();
}

void WriteHolder::beginPass(long events) {
  ++pass_;
  isPassBusy_ = events >= kEventsOfBusyPass;
}

void WriteHolder::endPass(CoreId core) {
  if (isEmpty()) return;
  handedOff_ = outbox_->fillingSince();
  // Another thread is sending the bytes. If that is the monitor, send() waits for it.
  if (handedOff_ == Clock::time_point::max() && hasSecondCore()) return;
  if (!isPassBusy_ || !hasSecondCore()) return outbox_->send(core);
  // Starting a thread may wait for the server's allocator, and so leave the core.
  if (!outbox_->handOff(kSenderClass)) outbox_->send(kNoCore);
}

bool WriteHolder::wantsToHold(ClientSocket& socket) {
  const HoldWrites choice = choice_.load(std::memory_order_relaxed);
  if (choice == HoldWrites::kNever || Outbox::isKernelShortOfMemory()) return false;
  const bool pipelines = socket.noteWriteIn(pass_);
  return choice == HoldWrites::kAlways || (socket.isLongLived() && (isPassBusy_ || pipelines));
}

bool WriteHolder::hold(ClientSocket& socket, int fd, std::span<const iovec> parts, std::size_t size,
                       CoreId core) {
  if (outbox_ == nullptr) outbox_ = Outbox::borrow();
  // With a second core, the earlier bytes may have left by the time that these are added.
  const bool startsSend = socket.holder.load() != outbox_ || hasSecondCore();
  if (outbox_ == nullptr || !socket.reserveRoom(fd, size, startsSend)) return false;
  if (!outbox_->hold(socket, fd, parts, size)) {
    sendNow(core);
    return false;
  }
  return true;
}

bool WriteHolder::isDue() {
  if (outbox_ == nullptr || ++calls_ % kCallsPerLook != 0) return false;
  const Clock::time_point since = outbox_->fillingSince();
  return since != Clock::time_point::max() && since != handedOff_ &&
         Clock::now() - since >= kDueAfter;
}

}  // namespace weft::host
