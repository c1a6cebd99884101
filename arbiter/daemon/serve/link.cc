#include "daemon/serve/link.h"

#include <stdexcept>
#include <utility>

#include "daemon/serve/socket_io.h"

namespace weft::arbiter {
namespace {

// docs/arbiter.md states this limit. The burst is more than a socket holds, so the reports that
// have piled up for a stopped arbiter are within it.
constexpr Duration kCostOfAReport = std::chrono::milliseconds(20);
constexpr Duration kReportBurst = 1000 * kCostOfAReport;

}  // namespace

Link::Link(support::FileDescriptor socket) : socket_(std::move(socket)), reports_(kReportBurst) {}

Link::~Link() { closeWithoutWaiting(std::move(socket_)); }

void Link::heardReport(TimePoint now) {
  reports_.spend(kCostOfAReport, now);
  if (reports_.readyAt() > now) {
    throw std::runtime_error("it sends reports too fast; send at most 50 a second");
  }
  lastOrders_.reset();
}

// If the socket is full these orders are lost. But the process then has older ones to read, and its
// report on those is answered.
void Link::order(const ServerOrders& orders) {
  if (std::exchange(lastOrders_, orders) == orders) return;
  sendReply(fd(), MessageType::kAccepted, encodeOrders(orders));
}

}  // namespace weft::arbiter
