// Files in memory that the daemon shares with a client.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/error.h"
#include "support/file_descriptor.h"

namespace weft::arbiter {

// Throws std::system_error.
inline support::FileDescriptor createMemoryFile(const char* name, std::size_t bytes) {
  support::FileDescriptor file(::memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ::ftruncate(file.get(), static_cast<off_t>(bytes)) != 0) {
    support::throwErrno("cannot create a shared page");
  }
  return file;
}

// Fixes the file's size for good, and adds `moreSeals`. False (with errno set) on failure.
inline bool sealMemoryFile(const support::FileDescriptor& file, int moreSeals = 0) {
  return ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL | moreSeals) ==
         0;
}

}  // namespace weft::arbiter
