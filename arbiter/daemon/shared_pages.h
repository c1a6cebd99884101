// The two pages that the daemon shares with an application. Each has one writer.
#pragma once

#include <optional>
#include <span>

#include "arbiter/control.h"
#include "daemon/clock.h"
#include "protocol/load_record.h"
#include "protocol/messages.h"
#include "support/file_descriptor.h"

namespace weft::arbiter {

// The slots through which cores are granted. Only this object can write them.
class GrantPage {
 public:
  // Throws std::system_error.
  explicit GrantPage(std::uint32_t slots);
  GrantPage(const GrantPage&) = delete;
  GrantPage& operator=(const GrantPage&) = delete;
  ~GrantPage();

  std::span<Slot> slots() const { return slots_; }
  // For the application, once.
  support::FileDescriptor takeFile() { return std::move(file_); }

 private:
  support::FileDescriptor file_;
  std::span<Slot> slots_;
};

// Where the application reports its load. It may write anything there at any time, so the page is
// copied, never mapped, and what it says is only shown, never acted on.
class LoadPage {
 public:
  // Throws std::system_error.
  LoadPage();

  int file() const { return file_.get(); }

  // The load at `now`. Nothing if the application has never written a possible record, or has
  // stopped writing while it `holdsCores`. One that is silent without cores is at rest.
  std::optional<AppLoad> read(bool holdsCores, TimePoint now);

 private:
  support::FileDescriptor file_;
  // Stands in while the page is half written.
  std::optional<LoadRecord> lastWhole_;
};

}  // namespace weft::arbiter
