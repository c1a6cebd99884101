// Network namespaces of a test's own, joined by a device that can be busy polled.
#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>
#include <functional>
#include <sstream>
#include <thread>

#include "support/child_process.h"
#include "support/file_descriptor.h"
#include "support/raw_syscall.h"

namespace weft::test {

// A network namespace, which goes away with this object and the sockets that were made in it. The
// system calls are made directly, since the host library would stop hosting a process that made
// them.
class Network {
 public:
  Network() {
    std::thread([this] {
      if (support::rawSyscall(SYS_unshare, CLONE_NEWNET, 0, 0) != 0) return;
      handle_ = support::FileDescriptor(::open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC));
    }).join();
  }

  bool exists() const { return static_cast<bool>(handle_); }
  std::string path() const {
    return "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(handle_.get());
  }

  void enter(const std::function<void()>& body) const {
    std::thread([&] {
      ASSERT_EQ(support::rawSyscall(SYS_setns, handle_.get(), CLONE_NEWNET, 0), 0);
      body();
    }).join();
  }

  void run(const std::vector<std::string>& command) const {
    enter([&] {
      support::ChildProcess child(command);
      EXPECT_EQ(child.wait(std::chrono::seconds(20)), 0) << child.errors();
    });
  }

  // Joins the two by a veth pair. This side gets the address 10.0.0.1, and the other 10.0.0.2.
  void wireTo(const Network& other) const {
    run({"ip", "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns",
         other.path()});
    bringUp("10.0.0.1/24");
    other.bringUp("10.0.0.2/24");
  }

  // A veth device receives through NAPI if it has GRO, and its peer has no TSO.
  void bringUp(const std::string& address) const {
    enter([] {
      const support::FileDescriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
      for (ethtool_value setting : {ethtool_value{ETHTOOL_SGRO, 1}, {ETHTOOL_STSO, 0}}) {
        ifreq request{};
        std::string_view("wire").copy(request.ifr_name, IFNAMSIZ);
        request.ifr_data = reinterpret_cast<char*>(&setting);
        EXPECT_EQ(::ioctl(socket.get(), SIOCETHTOOL, &request), 0);
      }
    });
    run({"ip", "address", "add", address, "dev", "wire"});
    run({"ip", "link", "set", "wire", "up"});
  }

  // How many packets have been received by busy polling, or -1 if the kernel does not say.
  long polledPackets() const {
    long count = -1;
    enter([&] {
      std::ifstream file("/proc/thread-self/net/netstat");
      for (std::string names, values; std::getline(file, names) && std::getline(file, values);) {
        std::istringstream nameWords(names);
        std::istringstream valueWords(values);
        for (std::string name, value; nameWords >> name && valueWords >> value;) {
          if (name == "BusyPollRxPackets") count = std::stol(value);
        }
      }
    });
    return count;
  }

 private:
  support::FileDescriptor handle_;
};

// Both back ends' busy polling came with Linux 6.9, and so did this call.
inline bool kernelCanBusyPoll() {
  const support::FileDescriptor set(::epoll_create1(EPOLL_CLOEXEC));
  std::uint64_t settings = 0;
  return ::ioctl(set.get(), _IOR(0x8A, 2, std::uint64_t), &settings) == 0;
}

}  // namespace weft::test
