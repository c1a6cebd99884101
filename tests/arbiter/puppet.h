#pragma once

#include <optional>
#include <span>
#include <string>

#include "arbiter/server_link.h"
#include "protocol/messages.h"

namespace weft::arbiter {

// A child process in whose name the test speaks to the arbiter, as root may. It stands for one
// process of a hosted server whose connections root has made. The test owns it and calls it from
// one thread. The process does nothing, and ends with this object.
class Puppet {
 public:
  Puppet(std::string socket, const ServerGroup& group, uid_t user = 0,
         const std::string& name = "puppet");
  Puppet(const Puppet&) = delete;
  Puppet& operator=(const Puppet&) = delete;
  ~Puppet();

  pid_t pid() const { return pid_; }

  void note(const std::string& reason) const;
  // Sends `report`, over a new link if there is none, and waits for orders.
  void sendReport();
  // The latest orders. Throws std::runtime_error once the arbiter has refused.
  const ServerOrders& orders();
  void closeLink() { link_.reset(); }

  // Registers. Throws std::runtime_error if the arbiter refuses.
  void sayHello();
  // Registers, and asks for so many cores, with one thread that waits for them.
  void askForCores(std::uint32_t cores);
  // Returns once the arbiter has let go.
  void unregister();

  // The arbiter's refusal, or an empty string.
  std::string change(const SettingsChange& change) const;

  ServerReport report;

 private:
  void send(int connection, std::span<const std::byte> packet) const;
  void send(const Message& message) const;

  const std::string socket_;
  const uid_t user_;
  pid_t pid_;
  std::optional<ServerLink> link_;
  ServerOrders orders_;
  support::FileDescriptor runtime_;
};

}  // namespace weft::arbiter
