#pragma once

#include <functional>

#include "cores/monitor.h"
#include "weft/config.h"

namespace weft::detail {

// Reports each turn that outlasts Config::stallThreshold, to Config::onStall or else on standard
// error. The Runtime owns it, and only the Monitor's thread calls it.
class StallReporter final : public StallObserver {
 public:
  explicit StallReporter(const Config& config);

  bool noteLongTurn(Dispatcher& core, std::uint64_t activity, Nanoseconds duration,
                    int threadsBehind) override;

 private:
  // Zero for no reports.
  const Nanoseconds threshold_;
  const std::function<void(const Stall&)> report_;
};

}  // namespace weft::detail
