#pragma once

#include <utility>

namespace weft::support {

// Owns a file descriptor. A negative number means none.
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

  // Renumbers the descriptor to near the top of the process's range, close-on-exec, so that a
  // library leaves its host the numbers that it expects. Keeps the number if there is no room.
  void moveOutOfTheWay() noexcept;

 private:
  int fd_ = -1;
};

}  // namespace weft::support
