#pragma once

#include <span>

#include "protocol/messages.h"
#include "support/file_descriptor.h"

namespace weft::arbiter {

// The shared page through which an application's threads learn of their grants, with one entry for
// each thread. The application can only read it. An Application owns it, and only the main thread
// calls it.
class GrantPage {
 public:
  // Throws std::system_error.
  explicit GrantPage(std::uint32_t entries);
  GrantPage(const GrantPage&) = delete;
  GrantPage& operator=(const GrantPage&) = delete;
  ~GrantPage();

  std::span<GrantEntry> entries() const { return entries_; }
  // Gives up the page's descriptor, which is to be sent to the application.
  support::FileDescriptor takeFile() { return std::move(file_); }

 private:
  support::FileDescriptor file_;
  std::span<GrantEntry> entries_;
};

}  // namespace weft::arbiter
