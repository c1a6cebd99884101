#pragma once

#include <optional>

#include "arbiter/control.h"
#include "daemon/decide/clock.h"
#include "protocol/load_record.h"
#include "support/file_descriptor.h"

namespace weft::arbiter {

// The shared page on which an application reports its load. The application may write anything
// there at any time, so the daemon copies the page instead of mapping it, and only shows what it
// says, without acting on it. An Application owns it, and only the main thread calls it.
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
