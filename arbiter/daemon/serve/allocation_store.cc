#include "daemon/serve/allocation_store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <stdexcept>

#include "daemon/serve/allocation_file.h"
#include "daemon/serve/listener.h"
#include "protocol/channel.h"
#include "support/error.h"
#include "support/folder.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

using support::FileDescriptor;
using support::printable;

// docs/arbiter.md states this limit.
constexpr off_t kMostFileBytes = 16 << 10;
constexpr const char* kSocketFile = "arbiter.sock";
// No allocation has this name, because of the dot.
constexpr const char* kDraft = ".draft";
constexpr const char* kCheckTheDisk = "check that the file system is writable and has room";

// A short path for an open file, however long its own is.
std::string pathOf(const FileDescriptor& file) {
  return "/proc/self/fd/" + std::to_string(file.get());
}

// Opens whatever has that name, without any effect on a device or a pipe, and describes it.
FileDescriptor inspect(const FileDescriptor& folder, const std::string& name, struct stat& facts) {
  FileDescriptor entry(::openat(folder.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  if (entry && ::fstat(entry.get(), &facts) != 0) entry.reset();
  return entry;
}

// Up to `size` bytes of a regular file that inspect() has opened. It does not wait for a lease.
std::optional<std::string> contentOf(const FileDescriptor& entry, off_t size) {
  const FileDescriptor file(::open(pathOf(entry).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string content(size, '\0');
  const ssize_t length = ::read(file.get(), content.data(), content.size());
  if (length < 0) return std::nullopt;
  content.resize(length);
  return content;
}

bool isCopy(const FileDescriptor& folder, const std::string& name, const std::string& content,
            mode_t mode) {
  struct stat facts {};
  const FileDescriptor entry = inspect(folder, name, facts);
  return entry && facts.st_mode == (S_IFREG | mode) && facts.st_uid == ::geteuid() &&
         facts.st_nlink == 1 && facts.st_size == std::ssize(content) &&
         contentOf(entry, facts.st_size) == content;
}

}  // namespace

AllocationStore::AllocationStore(std::string path) : path_(std::move(path)) {
  while (path_.size() > 1 && path_.ends_with('/')) path_.pop_back();
  // Whatever goes wrong here shows when the folder is opened.
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), ignored);
  const int cause = ::mkdir(path_.c_str(), 0700) == 0 ? EEXIST : errno;
  store_.reset(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat facts {};
  if (!store_ || ::fstat(store_.get(), &facts) != 0) {
    throw std::runtime_error("cannot use " + printable(path_) + " (" +
                             std::strerror(cause == EEXIST ? errno : cause) +
                             "); give --allocations a folder that can be written");
  }
  if (facts.st_uid != ::geteuid() || (facts.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw std::runtime_error("others than root can write " + printable(path_) +
                             ", and so give themselves cores; make it root's, with mode 0700");
  }
  if (::flock(store_.get(), LOCK_EX | LOCK_NB) != 0) {
    throw std::runtime_error("another weft-arbiter serves the allocations in " + printable(path_) +
                             "; stop it first");
  }
  if ((facts.st_mode & (S_IRWXG | S_IRWXO)) != 0) closeToOthers();
  ::unlinkat(store_.get(), kDraft, 0);
}

// Whoever can reach an allocation's socket has its rights. But a slip such as
// --allocations=/var/lib must not lock everybody out of a folder that has other uses.
void AllocationStore::closeToOthers() const {
  const auto entries = list();
  for (const std::string& entry : entries) {
    if (entry.starts_with('.') || entry == kStandingAllocation || allocationNamedBy(entry) ||
        std::ranges::count(entries, entry + std::string(kAllocationFileEnding)) > 0) {
      continue;
    }
    throw std::runtime_error(printable(path_) + " is open to other users, and holds '" +
                             printable(entry) +
                             "'; give --allocations a folder of its own, with mode 0700");
  }
  if (::fchmod(store_.get(), 0700) != 0) fail("close to other users", "", "give it mode 0700");
}

bool AllocationStore::isInPlace() const {
  struct stat ours {};
  struct stat present {};
  return ::fstat(store_.get(), &ours) == 0 && ::stat(path_.c_str(), &present) == 0 &&
         ours.st_dev == present.st_dev && ours.st_ino == present.st_ino;
}

std::vector<std::string> AllocationStore::list() const {
  return support::listFolder(pathOf(store_));
}

std::string AllocationStore::fileOf(const std::string& name) const {
  return path_ + "/" + name + std::string(kAllocationFileEnding);
}

std::optional<std::string> AllocationStore::read(const std::string& name) const {
  const std::string file = name + std::string(kAllocationFileEnding);
  struct stat facts {};
  const FileDescriptor entry = inspect(store_, file, facts);
  if (!entry && (errno == ENOENT || errno == ENAMETOOLONG)) return std::nullopt;
  if (entry && (!S_ISREG(facts.st_mode) || facts.st_size > kMostFileBytes)) {
    throw BadAllocationFile(printable(fileOf(name)) +
                            ": an allocation must be a file of up to 16 KiB, and no link");
  }
  auto text = entry ? contentOf(entry, facts.st_size) : std::nullopt;
  if (!text) fail("read", file, "check the arbiter's limit on open files");
  return text;
}

FileDescriptor AllocationStore::openFolder(const std::string& name) const {
  return FileDescriptor(
      ::openat(store_.get(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

FileDescriptor AllocationStore::makeFolder(const std::string& name) const {
  if (::mkdirat(store_.get(), name.c_str(), 0755) != 0 && errno != EEXIST) {
    fail("create", name, kCheckTheDisk);
  }
  FileDescriptor folder = openFolder(name);
  if (!folder) fail("open the folder", name, "if that is a file or a link, remove it");
  return folder;
}

void AllocationStore::writeDraft(const std::string& content, mode_t mode) const {
  const FileDescriptor draft(
      ::openat(store_.get(), kDraft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!draft) fail("create", kDraft, kCheckTheDisk);
  errno = ENOSPC;  // What a short write means.
  if (::write(draft.get(), content.data(), content.size()) != std::ssize(content) ||
      ::fchmod(draft.get(), mode) != 0) {
    fail("write", kDraft, kCheckTheDisk);
  }
}

void AllocationStore::moveDraft(const FileDescriptor& folder, const std::string& name,
                                const std::string& file) const {
  // A rename replaces anything but a folder.
  ::unlinkat(folder.get(), file.c_str(), AT_REMOVEDIR);
  if (::renameat(store_.get(), kDraft, folder.get(), file.c_str()) != 0) {
    fail("replace", name + "/" + file, "remove it, and mount nothing on it or on its folder");
  }
}

void AllocationStore::copyFiles(const std::string& source, const std::string& name) const {
  const FileDescriptor folder = makeFolder(name);
  for (const std::string& file : support::listFolder(source)) {
    const std::string original = std::filesystem::path(source) / file;
    struct stat facts {};
    if (::stat(original.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) continue;
    const auto content =
        contentOf(FileDescriptor(::open(original.c_str(), O_PATH | O_CLOEXEC)), facts.st_size);
    if (!content) support::throwErrno("cannot read " + printable(original));
    const mode_t mode = (facts.st_mode & S_IXUSR) != 0 ? 0755 : 0644;
    if (isCopy(folder, file, *content, mode)) continue;
    // Otherwise a container could have the library written in vain, over and over.
    if (::unlinkat(folder.get(), file.c_str(), AT_REMOVEDIR) != 0 && errno == ENOTEMPTY) {
      fail("replace", std::filesystem::path(name) / file, "remove it");
    }
    writeDraft(*content, mode);
    moveDraft(folder, name, file);
  }
}

AllocationStore::Socket AllocationStore::listen(const std::string& name) const {
  const FileDescriptor folder = makeFolder(name);
  FileDescriptor listener = makeServerSocket();
  const sockaddr_un address = socketAddress(pathOf(store_) + "/" + kDraft);
  struct stat facts {};
  if (::bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(listener.get(), SOMAXCONN) != 0 || ::fchmodat(store_.get(), kDraft, 0666, 0) != 0 ||
      !inspect(store_, kDraft, facts)) {
    fail("make a socket for", name, kCheckTheDisk);
  }
  moveDraft(folder, name, kSocketFile);
  return {std::move(listener), facts.st_ino};
}

bool AllocationStore::holds(const std::string& name, const Socket& socket) const {
  struct stat facts {};
  return inspect(openFolder(name), kSocketFile, facts) && facts.st_ino == socket.inode;
}

void AllocationStore::removeSocket(const std::string& name) const {
  if (const FileDescriptor folder = openFolder(name)) ::unlinkat(folder.get(), kSocketFile, 0);
}

void AllocationStore::fail(const std::string& action, const std::string& entry,
                           const std::string& remedy) const {
  const std::string cause = std::strerror(errno);
  ::unlinkat(store_.get(), kDraft, 0);
  throw std::runtime_error("cannot " + action + " " + printable(path_ + "/" + entry) + " (" +
                           cause + "); " + remedy);
}

}  // namespace weft::arbiter
