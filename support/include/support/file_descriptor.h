#pragma once

#include <utility>

namespace weft::support {

// Owns a file descriptor, and closes it when destroyed. A negative number means none. Like a
// unique_ptr, it has one owner; several threads may call get() while none changes it.
class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int fd) noexcept : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(other.release()) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~FileDescriptor() { reset(); }

  int get() const noexcept { return fd_; }
  explicit operator bool() const noexcept { return fd_ >= 0; }
  int release() noexcept { return std::exchange(fd_, -1); }
  void reset(int fd = -1) noexcept;

  // Renumbers the descriptor to near the process's limit, and makes it close-on-exec. Weft does
  // this with its own descriptors, so that the program that it runs in gets the low numbers that it
  // expects. The descriptor keeps its number if no high one is free.
  void moveOutOfTheWay() noexcept;

  // Has `observer` called with true after each moveOutOfTheWay(), and with false before any
  // FileDescriptor closes its descriptor.
  static void observe(void (*observer)(int fd, bool isOpen) noexcept);

 private:
  int fd_ = -1;
};

}  // namespace weft::support
