#pragma once

#include <optional>

#include "arbiter/server_link.h"
#include "daemon/decide/budget.h"

namespace weft::arbiter {

// The daemon's end of one process's link. A Member owns it, and only the main thread calls it.
class Link {
 public:
  explicit Link(support::FileDescriptor socket);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  int fd() const { return socket_.get(); }

  // Counts a report, which the next order() answers. Throws std::runtime_error if they come too
  // fast.
  void heardReport(TimePoint now);
  // Sends the orders if they have changed, or a report awaits its answer.
  void order(const ServerOrders& orders);

 private:
  support::FileDescriptor socket_;
  Budget reports_;
  // Nothing while a report awaits its answer.
  std::optional<ServerOrders> lastOrders_;
};

}  // namespace weft::arbiter
