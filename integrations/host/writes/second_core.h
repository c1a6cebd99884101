// Replies on a second core, for a server whose one worker fills its own.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "weft/core_policy.h"

namespace weft::host {

// Decides whether the load earns a second core. It is pure: times go in, and the answer comes out.
class SecondCoreRule {
 public:
  using Duration = std::chrono::nanoseconds;

  // In the last `interval`, all cores together were `busy` for so long, `sending` included.
  bool update(Duration interval, Duration busy, Duration sending);

 private:
  // The sums since the last decision.
  Duration interval_{};
  Duration busy_{};
  Duration sending_{};
  bool isEarned_ = false;
};

// The class of the threads that send a worker's replies.
inline constexpr ThreadClass kSenderClass = 1;

// Wraps a policy that runs all threads on all of its cores. The result asks for two cores while the
// process `hasOneWorker` and the rule says so, and otherwise leaves the number to that policy.
// Whenever such a process holds two, the worker stays on the older and its sender on the other.
std::shared_ptr<CorePolicy> withSecondCore(std::shared_ptr<CorePolicy> policy,
                                           std::function<bool()> hasOneWorker);

// Whether that is so now. Any thread may call it.
bool hasSecondCore();
// For a forked child.
void forgetSecondCore();

}  // namespace weft::host
