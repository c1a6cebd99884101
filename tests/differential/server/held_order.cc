// Scenes in which a worker makes further calls while it has bytes held. The peer must get every
// byte once and in order.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstdio>
#include <cstring>
#include <deque>

#include "holding.h"

namespace weft::differential {
namespace {

using support::FileDescriptor;

// By the time that each of these calls returns, the kernel must have the bytes.
void addCallsThatSend(Scenes& scenes) {
  const auto add = [&](const std::string& name, long (*call)(int fd, const Channel& pipe)) {
    addForBothDomains(scenes, "before/" + name, [=](Stage& stage, Accepted& accepted) {
      Connection& connection = accepted.connection;
      const Channel pipe;
      pipe.send();
      withBytesHeld(stage, stage.first, connection, [&] {
        noteResult(name, call(connection.fd(), pipe));
        noteFact("the kernel has the bytes", connection.isAllWithKernel());
        connection.writeLittle();
      });
      connection.noteDelivery();
    });
  };
  using Pipe = const Channel&;
  add("setsockopt", [](int fd, Pipe) -> long {
    const int on = 1;
    return ::setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  });
  add("getsockopt", [](int fd, Pipe) -> long {
    int error = 0;
    socklen_t size = sizeof error;
    return ::getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : -1;
  });
  add("ioctl", [](int fd, Pipe) -> long {
    int queued = 0;
    return ::ioctl(fd, TIOCOUTQ, &queued);
  });
  add("fcntl", [](int fd, Pipe) -> long { return ::fcntl(fd, F_SETFL, O_NONBLOCK); });
  add("write to a pipe", [](int, Pipe pipe) { return ::write(pipe.out.get(), "x", 1); });
  add("read from a pipe", [](int, Pipe pipe) { return pipe.receive(); });
  add("write to a file", [](int, Pipe) {
    const FileDescriptor file(::memfd_create("file", MFD_CLOEXEC));
    return ::write(file.get(), "x", 1);
  });
  add("usleep", [](int, Pipe) -> long { return ::usleep(1); });
  add("poll", [](int, Pipe pipe) -> long {
    pollfd entry{.fd = pipe.in.get(), .events = POLLIN};
    return ::poll(&entry, 1, -1);
  });
  add("epoll_wait", [](int, Pipe) -> long {
    epoll_event event{};
    return ::epoll_wait(Worker::current()->epoll(), &event, 1, 0);
  });
  add("failed exec", [](int, Pipe) -> long { return ::execl("/nonexistent", "none", nullptr); });
}

void addOtherWrites(Scenes& scenes) {
  const auto add = [&](const std::string& name, std::size_t size, const Writer& writer) {
    addForBothDomains(scenes, "between/" + name, [=](Stage& stage, Accepted& accepted) {
      Connection& connection = accepted.connection;
      // Every write is then taken whole, whatever the kernel's defaults are.
      const int room = 100'000;
      ::setsockopt(connection.fd(), SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
      withBytesHeld(stage, stage.first, connection, [&] {
        for (int round = 0; round < 2; ++round) {
          noteResult(name, connection.write(size, writer));
          connection.writeLittle();
        }
      });
      connection.noteDelivery();
    });
  };
  for (const NamedWriter& writer : otherWriters()) add(writer.name, 300, writer.write);
  for (const NamedWriter& writer : plainWriters()) {
    add(std::string("large ") + writer.name, Connection::kLongestHeld + 1, writer.write);
  }
  add("longest held", Connection::kLongestHeld, plainWrite());
  add("empty", 0, plainWrite());
}

// Sends a descriptor through a Unix socket, and returns the copy that comes out.
int passOn(int fd) {
  const Channel channel(Channel::kSocket);
  char byte = 0;
  iovec part{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof fd)> control{};
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  cmsghdr* const header = CMSG_FIRSTHDR(&message);
  *header = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), &fd, sizeof fd);
  require(::sendmsg(channel.out.get(), &message, 0) == 1 &&
              ::recvmsg(channel.in.get(), &message, 0) == 1,
          "passing a descriptor");
  std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
  return fd;
}

// Writes alternate between the socket and a copy of it. Those to the copy are raw, as if another
// process made them.
void addCopies(Scenes& scenes) {
  const auto add = [&](const std::string& name, int (*copyOf)(int fd)) {
    addForBothDomains(scenes, "copy/" + name, [=](Stage& stage, Accepted& accepted) {
      Connection& connection = accepted.connection;
      FileDescriptor copy;
      const auto alternate = [&] {
        noteResult("to the copy", connection.write(50, [&](int, char* bytes, std::size_t size) {
          return rawSystemCall(SYS_write, copy.get(), reinterpret_cast<long>(bytes),
                               static_cast<long>(size));
        }));
        connection.writeLittle();
      };
      withBytesHeld(stage, stage.first, connection, [&] {
        copy.reset(copyOf(connection.fd()));
        alternate();
        alternate();
      });
      stage.second.run([&] {
        alternate();
        connection.close();
        copy.reset();
      });
      connection.noteDelivery(/*ends=*/true);
    });
  };
  add("dup", ::dup);
  add("dup2", [](int fd) { return ::dup2(fd, ::eventfd(0, 0)); });
  add("dup3", [](int fd) { return ::dup3(fd, ::eventfd(0, 0), O_CLOEXEC); });
  add("F_DUPFD", [](int fd) { return ::fcntl(fd, F_DUPFD_CLOEXEC, 0); });
  add("SCM_RIGHTS", passOn);
}

// The C library writes a stream's bytes without calling write() by that name.
void writeThroughStream(Stage& stage, Accepted& accepted) {
  Connection& connection = accepted.connection;
  withBytesHeld(stage, stage.first, connection, [&] {
    FILE* const stream = ::fdopen(connection.fd(), "w");
    for (int round = 0; round < 2; ++round) {
      noteResult("fwrite", connection.write(50, [&](int, char* bytes, std::size_t size) {
        const auto count = static_cast<long>(std::fwrite(bytes, 1, size, stream));
        return std::fflush(stream) == 0 ? count : -1;
      }));
      connection.writeLittle();
    }
    connection.release();
    noteResult("fclose", std::fclose(stream));
  });
  connection.noteDelivery(/*ends=*/true);
}

// The socket's number is the lowest free one after the close, so the next descriptor gets it.
void addClosings(Scenes& scenes) {
  const auto add = [&](const std::string& name, int (*close)(int fd)) {
    addForBothDomains(scenes, "close/" + name, [=](Stage& stage, Accepted& accepted) {
      Connection& connection = accepted.connection;
      Connection next(accepted.listener, stage.random());
      const bool isFileNext = stage.choose(2) == 0;
      withBytesHeld(stage, stage.first, connection, [&] {
        noteResult(name, close(connection.release()));
        if (isFileNext) {
          const FileDescriptor file(::memfd_create("file", MFD_CLOEXEC));
          noteResult("write to a file", ::write(file.get(), "abc", 3));
          noteResult("its size", rawSystemCall(SYS_lseek, file.get(), 0, SEEK_END));
        }
        next.accept();
        next.writeLittle();
      });
      connection.noteDelivery(/*ends=*/true);
      next.noteDelivery();
    });
  };
  add("close", ::close);
  add("close_range", [](int fd) { return ::close_range(fd, fd, 0); });
  add("SYS_close", [](int fd) { return static_cast<int>(::syscall(SYS_close, fd)); });
  add("dup2", [](int fd) {
    const FileDescriptor file(::memfd_create("file", MFD_CLOEXEC));
    const FileDescriptor replaced(::dup2(file.get(), fd));
    noteResult("write to the replacement", ::write(fd, "abc", 3));
    return static_cast<int>(rawSystemCall(SYS_lseek, file.get(), 0, SEEK_END));
  });
}

void shutDown(Stage& stage, Accepted& accepted) {
  Connection& connection = accepted.connection;
  const int how = stage.choose(2) == 0 ? SHUT_WR : SHUT_RDWR;
  withBytesHeld(stage, stage.first, connection,
                [&] { noteResult("shutdown", ::shutdown(connection.fd(), how)); });
  connection.noteDelivery(/*ends=*/true);
}

void makeBlocking(Stage& stage, Accepted& accepted) {
  Connection& connection = accepted.connection;
  const bool usesIoctl = stage.choose(2) == 0;
  withBytesHeld(stage, stage.first, connection, [&] {
    int off = 0;
    noteResult("blocking", usesIoctl ? ::ioctl(connection.fd(), FIONBIO, &off)
                                     : ::fcntl(connection.fd(), F_SETFL, 0));
    noteResult("write", connection.write(10, plainWrite()));
    noteFact("the kernel has the bytes", connection.isAllWithKernel());
  });
  connection.noteDelivery();
}

// One turn writes to more sockets, and more bytes, than a batch is likely to have room for.
void writeToMany(Stage& stage, Accepted& accepted) {
  std::deque<Connection> connections;
  for (int count = 0; count < 300; ++count) {
    connections.emplace_back(accepted.listener, stage.random()).accept();
  }
  for (const std::size_t size : {20, 2000}) {
    withBytesHeld(stage, stage.first, accepted.connection, [&] {
      for (int round = 0; round < 2; ++round) {
        for (Connection& connection : connections) connection.write(size);
      }
    });
  }
  for (Connection& connection : connections) {
    connection.close();
    connection.noteDelivery(/*ends=*/true);
  }
}

// A worker makes writes of every kind and size to two sockets, whose peers read now and then. A
// write may find its socket full. The other workers join in only at the end, since that ends
// holding.
void writeAtRandom(Stage& stage, Accepted& accepted) {
  Accepted other(stage, accepted.listener.domain == AF_INET ? AF_UNIX : AF_INET);
  const std::array<Connection*, 2> connections{&accepted.connection, &other.connection};
  for (int turn = 0; turn < 30; ++turn) {
    std::minstd_rand random(stage.random());
    const auto writeSome = [&] {
      for (auto count = random() % 8; count > 0; --count) {
        Connection& connection = *connections[random() % 2];
        const auto kind = random() % 12;
        // The last of the other writers cannot report a partial write.
        const Writer& rare = otherWriters()[random() % (otherWriters().size() - 1)].write;
        const std::size_t size = 1 + random() % (kind == 0 ? 100'000 : kind < 4 ? 20'000 : 300);
        const long result = kind == 4 ? connection.write(size, rare) : connection.write(size);
        if (result < 0 && errno != EAGAIN) noteResult("a write", result);
      }
    };
    Worker& worker = turn < 25 ? stage.first : *stage.all[stage.choose(stage.all.size())];
    if (turn % 10 == 0) {
      withBytesHeld(stage, worker, accepted.connection, writeSome);
    } else {
      worker.run(writeSome);
    }
    connections[stage.choose(2)]->receive(1 + stage.choose(30'000));
  }
  for (Connection* connection : connections) connection->noteDelivery();
}

}  // namespace

void addHeldOrder(Scenes& scenes) {
  addCallsThatSend(scenes);
  addOtherWrites(scenes);
  addCopies(scenes);
  addClosings(scenes);
  addForBothDomains(scenes, "copy/fdopen", writeThroughStream);
  addForBothDomains(scenes, "shutdown", shutDown);
  addForBothDomains(scenes, "blocking", makeBlocking);
  addForBothDomains(scenes, "many sockets", writeToMany);
  addForBothDomains(scenes, "random", writeAtRandom);
}

}  // namespace weft::differential
