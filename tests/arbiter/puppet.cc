#include "puppet.h"

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "control/hosting_packets.h"
#include "protocol/channel.h"
#include "support/error.h"

namespace weft::arbiter {
namespace {

constexpr int kPatienceMs = 20'000;

// Returns once the child has its name and user, and holds none of the test's descriptors.
pid_t startSleeper(uid_t user, const std::string& name) {
  const pid_t pid = ::fork();
  if (pid == 0) {
    ::prctl(PR_SET_NAME, name.c_str());
    if (::syscall(SYS_setresuid, user, user, user) != 0) ::_exit(1);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::closefrom(0);
    for (;;) ::raise(SIGSTOP);
  }
  int status = 0;
  WEFT_CHECK(pid > 0 && ::waitpid(pid, &status, WUNTRACED) == pid && WIFSTOPPED(status),
             "cannot start a puppet");
  return pid;
}

}  // namespace

Puppet::Puppet(std::string socket, const ServerGroup& group, uid_t user, const std::string& name)
    : report{.group = group, .workers = 1},
      socket_(std::move(socket)),
      user_(user),
      pid_(startSleeper(user, name)) {}

Puppet::~Puppet() {
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void Puppet::send(int connection, std::span<const std::byte> packet) const {
  iovec part{const_cast<std::byte*>(packet.data()), packet.size()};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(ucred))] = {};
  const msghdr message{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  *header = {CMSG_LEN(sizeof(ucred)), SOL_SOCKET, SCM_CREDENTIALS};
  const ucred credentials{pid_, user_, user_};
  std::memcpy(CMSG_DATA(header), &credentials, sizeof credentials);
  // After a refusal this fails, and the refusal is there to read.
  ::sendmsg(connection, &message, MSG_NOSIGNAL);
}

void Puppet::send(const Message& message) const {
  send(runtime_.get(), std::as_bytes(std::span(&message, 1)));
}

void Puppet::note(const std::string& reason) const {
  send(connectTo(socket_).get(), encodeNote(report.group, reason).content());
}

void Puppet::sendReport() {
  if (!link_) link_.emplace(connectTo(socket_), socket_);
  orders();
  send(link_->fd(), encodeReport(report).content());
  pollfd answer{.fd = link_->fd(), .events = POLLIN};
  EXPECT_EQ(::poll(&answer, 1, kPatienceMs), 1) << "the report got no answer";
  orders();
}

const ServerOrders& Puppet::orders() {
  while (const auto next = link_->receive()) orders_ = *next;
  return orders_;
}

void Puppet::sayHello() {
  runtime_ = connectTo(socket_);
  send({.header = {.type = MessageType::kHello}});
  awaitReply(runtime_.get(), socket_);
}

void Puppet::askForCores(std::uint32_t cores) {
  sayHello();
  CoreRequest request;
  request.coresByPriority[kDefaultPriority] = cores;
  send(makeRequestMessage(request));
  send({.header = {.type = MessageType::kBlock}, .tid = pid_, .ticket = 1});
}

void Puppet::unregister() {
  ::shutdown(runtime_.get(), SHUT_WR);
  EXPECT_TRUE(waitForHangUp(runtime_.get(), kPatienceMs));
  runtime_.reset();
}

std::string Puppet::change(const SettingsChange& change) const {
  const auto connection = connectTo(socket_);
  send(connection.get(), encodeChange(change).content());
  try {
    awaitReply(connection.get(), socket_);
    return "";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

}  // namespace weft::arbiter
