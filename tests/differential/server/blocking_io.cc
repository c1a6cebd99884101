// Scenes in which a worker blocks on a descriptor or a kernel object until another worker acts.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>

#include <cstdio>
#include <cstdlib>

#include "props.h"
#include "scene.h"

// What a program that is built with _FORTIFY_SOURCE calls in place of the usual names.
extern "C" {
int __poll_chk(pollfd*, nfds_t, int, std::size_t);
int __ppoll_chk(pollfd*, nfds_t, const timespec*, const sigset_t*, std::size_t);
ssize_t __read_chk(int, void*, std::size_t, std::size_t);
ssize_t __recv_chk(int, void*, std::size_t, std::size_t, int);
ssize_t __recvfrom_chk(int, void*, std::size_t, std::size_t, int, sockaddr*, socklen_t*);
char* __fgets_chk(char*, std::size_t, int, FILE*);
}

namespace weft::differential {
namespace {

using support::FileDescriptor;
using Bytes = std::array<char, 8>;

void addReads(Scenes& scenes) {
  const auto add = [&](const std::string& name, const std::function<long(int, Bytes&)>& call) {
    scenes.push_back(
        {"io/" + name, [=](Stage& stage) {
           const Channel channel(Channel::kSocket);
           const timeval timeout{kForever, 0};
           if (stage.choose(2) == 0) {
             ::setsockopt(channel.in.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
           }
           Bytes bytes{};
           stage.blockAndRelease([&] { noteResult(name, call(channel.in.get(), bytes)); },
                                 [&] { channel.send(); });
         }});
  };
  add("read", [](int fd, Bytes& to) { return ::read(fd, to.data(), 2); });
  add("__read_chk", [](int fd, Bytes& to) { return __read_chk(fd, to.data(), 2, to.size()); });
  add("SYS_read", [](int fd, Bytes& to) { return ::syscall(SYS_read, fd, to.data(), 2); });
  add("recv", [](int fd, Bytes& to) { return ::recv(fd, to.data(), 2, MSG_WAITALL); });
  add("__recv_chk", [](int fd, Bytes& to) { return __recv_chk(fd, to.data(), 2, to.size(), 0); });
  add("__recvfrom_chk", [](int fd, Bytes& to) {
    return __recvfrom_chk(fd, to.data(), 2, to.size(), MSG_PEEK, nullptr, nullptr);
  });
  add("readv", [](int fd, Bytes& to) {
    const iovec part{to.data(), 2};
    return ::readv(fd, &part, 1);
  });
  add("recvmsg", [](int fd, Bytes& to) {
    iovec part{to.data(), 2};
    msghdr message{.msg_iov = &part, .msg_iovlen = 1};
    return ::recvmsg(fd, &message, 0);
  });
  add("splice", [](int fd, Bytes&) {
    const Channel pipe;
    return ::splice(fd, nullptr, pipe.out.get(), nullptr, 2, 0);
  });

  const auto addPoll = [&](const std::string& name, const std::function<int(pollfd*)>& call) {
    add(name, [=](int fd, Bytes&) {
      pollfd entry{.fd = fd, .events = POLLIN};
      return call(&entry) == 1 ? entry.revents : -1;
    });
  };
  addPoll("poll", [](pollfd* entry) { return ::poll(entry, 1, -1); });
  addPoll("ppoll", [](pollfd* entry) { return ::ppoll(entry, 1, nullptr, nullptr); });
  addPoll("__poll_chk", [](pollfd* entry) { return __poll_chk(entry, 1, -1, sizeof *entry); });
  addPoll("__ppoll_chk",
          [](pollfd* entry) { return __ppoll_chk(entry, 1, nullptr, nullptr, sizeof *entry); });
  add("select", [](int fd, Bytes&) {
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(fd, &readable);
    return ::select(fd + 1, &readable, nullptr, nullptr, nullptr);
  });
  add("second epoll", [](int fd, Bytes&) {
    const FileDescriptor epoll(::epoll_create1(EPOLL_CLOEXEC));
    epoll_event event{.events = EPOLLIN | EPOLLET};
    ::epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &event);
    return ::epoll_wait(epoll.get(), &event, 1, -1);
  });
}

void addStreams(Scenes& scenes) {
  const auto add = [&](const std::string& name, const std::function<long(FILE*, Bytes&)>& call) {
    scenes.push_back({"io/" + name, [=](Stage& stage) {
                        Channel channel;
                        FILE* stream = ::fdopen(channel.in.release(), "r");
                        Bytes bytes{};
                        stage.blockAndRelease([&] { noteResult(name, call(stream, bytes)); },
                                              [&] { channel.send(); });
                        noteText("bytes", std::string(bytes.data()).substr(0, 1));
                        std::fclose(stream);
                      }});
  };
  add("fgetc", [](FILE* from, Bytes&) { return std::fgetc(from); });
  add("fread", [](FILE* from, Bytes& to) { return std::fread(to.data(), 1, 2, from); });
  add("fscanf", [](FILE* from, Bytes& to) { return std::fscanf(from, "%4s", to.data()); });
  add("fgets", [](FILE* from, Bytes& to) { return std::fgets(to.data(), 8, from) != nullptr; });
  add("__fgets_chk",
      [](FILE* from, Bytes& to) { return __fgets_chk(to.data(), to.size(), 8, from) != nullptr; });
}

// Each call writes more than its channel holds.
void addWrites(Scenes& scenes) {
  const auto add = [&](const std::string& name, Channel::Kind kind,
                       const std::function<long(int, const std::string&)>& call) {
    scenes.push_back({"io/" + name, [=](Stage& stage) {
                        const Channel channel(kind);
                        const std::string text(300'000, 'x');
                        std::string got(text.size(), ' ');
                        stage.blockAndRelease(
                            [&] { noteResult(name, call(channel.out.get(), text)); },
                            [&] {
                              for (std::size_t done = 0; done < got.size();) {
                                const long count =
                                    ::read(channel.in.get(), &got[done], got.size() - done);
                                require(count > 0, "reading what was written");
                                done += count;
                              }
                              noteFact("all arrived", got == text);
                            });
                      }});
  };
  add("write", Channel::kPipe,
      [](int fd, const std::string& text) { return ::write(fd, text.data(), text.size()); });
  add("send", Channel::kSocket,
      [](int fd, const std::string& text) { return ::send(fd, text.data(), text.size(), 0); });
  add("fprintf", Channel::kPipe, [](int fd, const std::string& text) {
    FILE* stream = ::fdopen(::dup(fd), "w");
    const int count = std::fprintf(stream, "%s%s", text.c_str(), "");
    return std::fclose(stream) == 0 ? count : -1;
  });
}

void acceptConnection(Stage& stage) {
  const FileDescriptor listener(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const FileDescriptor client(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  // Given no name, the kernel chooses a free one.
  sockaddr_un address{.sun_family = AF_UNIX};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  require(::bind(listener.get(), generic, sizeof address.sun_family) == 0 &&
              ::listen(listener.get(), 1) == 0 &&
              ::getsockname(listener.get(), generic, &size) == 0,
          "listening");
  stage.blockAndRelease(
      [&] {
        noteResult("closing what was accepted",
                   ::close(::accept(listener.get(), nullptr, nullptr)));
      },
      [&] { noteResult("connect", ::connect(client.get(), generic, size)); });
}

void readEventCounter(Stage& stage) {
  const FileDescriptor counter(::eventfd(0, EFD_CLOEXEC));
  eventfd_t value = 0;
  stage.blockAndRelease([&] { noteResult("eventfd_read", ::eventfd_read(counter.get(), &value)); },
                        [&] { ::eventfd_write(counter.get(), 7); });
  noteFact("the value arrived", value == 7);
}

// `lock` takes or releases the lock through one of two descriptions of a file.
void lockFile(Stage& stage, const std::function<int(int fd, bool takes)>& lock) {
  const FileDescriptor held(::memfd_create("lock", MFD_CLOEXEC));
  const std::string path = "/proc/self/fd/" + std::to_string(held.get());
  const FileDescriptor wanted(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  stage.second.run([&] { noteResult("holder", lock(held.get(), true)); });
  stage.blockAndRelease([&] { noteResult("waiter", lock(wanted.get(), true)); },
                        [&] { noteResult("release", lock(held.get(), false)); });
}

// Two workers wait on one instance, and each gets one of the two events.
void shareEpoll(Stage& stage) {
  const FileDescriptor epoll(::epoll_create1(EPOLL_CLOEXEC));
  const std::array<Channel, 2> channels;
  for (const Channel& channel : channels) {
    epoll_event interest{.events = EPOLLIN | EPOLLONESHOT};
    ::epoll_ctl(epoll.get(), EPOLL_CTL_ADD, channel.in.get(), &interest);
  }
  const auto wait = [&] {
    epoll_event event{};
    noteResult("epoll_wait", ::epoll_wait(epoll.get(), &event, 1, -1));
  };
  stage.first.start(wait);
  stage.second.start(wait);
  for (const Channel& channel : channels) channel.send();
  stage.first.finish();
  stage.second.finish();
}

}  // namespace

void addBlockingIo(Scenes& scenes) {
  addReads(scenes);
  addStreams(scenes);
  addWrites(scenes);
  scenes.push_back({"io/accept", acceptConnection});
  scenes.push_back({"io/eventfd_read", readEventCounter});
  scenes.push_back({"io/shared epoll", shareEpoll});
  scenes.push_back(
      {"io/flock", [](Stage& stage) {
         lockFile(stage, [](int fd, bool takes) { return ::flock(fd, takes ? LOCK_EX : LOCK_UN); });
       }});
  scenes.push_back({"io/F_OFD_SETLKW", [](Stage& stage) {
                      lockFile(stage, [](int fd, bool takes) {
                        struct flock whole = {.l_type =
                                                  static_cast<short>(takes ? F_WRLCK : F_UNLCK)};
                        return ::fcntl(fd, F_OFD_SETLKW, &whole);
                      });
                    }});
}

}  // namespace weft::differential
