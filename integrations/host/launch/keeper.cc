// A request is one byte, with a socket for the answer attached. The answer is one byte for the
// outcome, with either the connection attached or the text of the error after it.

#include "host/launch/keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include "arbiter/control.h"
#include "support/text.h"

namespace weft::host {
namespace {

using support::FileDescriptor;

constexpr char kConnected = 'c';
constexpr char kMissing = 'm';
constexpr char kFailed = 'f';

// The keeper runs as root, so it limits how fast a server can have it connect.
constexpr std::chrono::milliseconds kPause(1);
constexpr timeval kPatience{.tv_sec = 2};

// A packet, and the first descriptor that came with it. The text is empty if there was none.
struct Packet {
  std::string text;
  FileDescriptor attached;
};

bool sendPacket(int socket, std::string text, int attached) {
  iovec part{text.data(), text.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof attached)> control{};
  msghdr packet{.msg_iov = &part, .msg_iovlen = 1};
  if (attached >= 0) {
    packet.msg_control = control.data();
    packet.msg_controllen = control.size();
    cmsghdr* const header = CMSG_FIRSTHDR(&packet);
    *header = {CMSG_LEN(sizeof attached), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(header), &attached, sizeof attached);
  }
  return ::sendmsg(socket, &packet, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

Packet receivePacket(int socket) {
  std::array<char, 1024> text;
  iovec part{text.data(), text.size()};
  // There is room for exactly one descriptor. The kernel closes any others.
  alignas(cmsghdr) std::array<char, CMSG_LEN(sizeof(int))> control{};
  msghdr packet{.msg_iov = &part,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
  const ssize_t length = TEMP_FAILURE_RETRY(::recvmsg(socket, &packet, MSG_CMSG_CLOEXEC));
  if (length < 0) return {};
  int attached = -1;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&packet);
      header != nullptr && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == control.size()) {
    std::memcpy(&attached, CMSG_DATA(header), sizeof attached);
  }
  return {std::string(text.data(), length), FileDescriptor(attached)};
}

std::array<FileDescriptor, 2> makePair() {
  std::array<int, 2> ends{-1, -1};
  ::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
  return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

// 0 unless `fd` is a socket.
ino_t inodeOf(int fd) {
  struct stat status {};
  return ::fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

// Holds on to nothing of the server's: no terminal, pipe, listening socket or signal for its group.
[[noreturn]] void becomeKeeper(int requests, const std::string& socket) {
  ::setsid();
  for (int number = 1; number < NSIG; ++number) {
    std::signal(number, number == SIGTERM ? SIG_DFL : SIG_IGN);
  }
  ::dup2(requests, STDIN_FILENO);
  ::fcntl(STDIN_FILENO, F_SETFD, 0);
  ::closefrom(STDOUT_FILENO);
  if (socket.starts_with('/')) [[maybe_unused]]
    const int changed = ::chdir("/");
  // A new program has a command line of its own, so that nobody takes it for the server.
  ::unsetenv("LD_PRELOAD");
  ::execl("/proc/self/exe", Keeper::kName, socket.c_str(), nullptr);
  ::_exit(Keeper::serve(socket));
}

}  // namespace

FileDescriptor connectDirectly(const std::string& socket) try {
  return arbiter::openConnection(socket);
} catch (const std::runtime_error& error) {
  if (::access(socket.c_str(), F_OK) != 0 && errno == ENOENT) throw ArbiterMissing(error.what());
  throw;
}

std::string Keeper::start(const std::string& socket) {
  auto [ours, its] = makePair();
  const pid_t child = ours ? ::fork() : -1;
  if (child < 0) return {};
  if (child == 0) {
    if (::fork() == 0) becomeKeeper(its.get(), socket);
    ::_exit(0);
  }
  TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0));
  ours.moveOutOfTheWay();
  ::fcntl(ours.get(), F_SETFD, 0);
  const int fd = ours.release();
  return std::to_string(fd) + ":" + std::to_string(inodeOf(fd));
}

int Keeper::serve(const std::string& socket) {
  ::prctl(PR_SET_NAME, kName);
  for (;; std::this_thread::sleep_for(kPause)) {
    const Packet request = receivePacket(STDIN_FILENO);
    // An empty packet reads like the end, so only a hang-up counts as that.
    pollfd state{.fd = STDIN_FILENO};
    if (request.text.empty() && ::poll(&state, 1, 0) != 0) return 0;
    if (!request.attached) continue;
    const int answer = request.attached.get();
    try {
      sendPacket(answer, {kConnected}, connectDirectly(socket).get());
    } catch (const ArbiterMissing& error) {
      sendPacket(answer, kMissing + std::string(error.what()), -1);
    } catch (const std::exception& error) {
      sendPacket(answer, kFailed + std::string(error.what()), -1);
    }
  }
}

Keeper Keeper::inherit(const std::string& text) {
  const auto colon = text.find(':');
  Keeper keeper;
  if (colon == std::string::npos) return keeper;
  keeper.fd_ = support::parseNumber<int>(text.substr(0, colon)).value_or(-1);
  keeper.inode_ = support::parseNumber<ino_t>(text.substr(colon + 1)).value_or(0);
  return keeper;
}

int Keeper::fd() const { return inode_ != 0 && inodeOf(fd_) == inode_ ? fd_ : -1; }

bool Keeper::setInheritable(bool isInheritable) const {
  return fd() >= 0 && ::fcntl(fd_, F_SETFD, isInheritable ? 0 : FD_CLOEXEC) == 0;
}

FileDescriptor Keeper::connect() const {
  if (fd() < 0) return {};
  auto [ours, its] = makePair();
  if (!ours || !sendPacket(fd_, "?", its.get())) return {};
  its.reset();
  ours.moveOutOfTheWay();
  ::setsockopt(ours.get(), SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience);
  Packet answer = receivePacket(ours.get());
  ours.reset();
  if (answer.text.starts_with(kMissing)) throw ArbiterMissing(answer.text.substr(1));
  if (answer.text.starts_with(kFailed)) throw std::runtime_error(answer.text.substr(1));
  answer.attached.moveOutOfTheWay();
  return std::move(answer.attached);
}

}  // namespace weft::host
