#include "os/fork_registry.h"

#include <pthread.h>

#include <array>
#include <cstddef>

namespace weft::detail {
namespace {

constexpr std::size_t kSteps = static_cast<std::size_t>(ForkStep::kHost) + 1;

constinit std::array<std::atomic<void (*)()>, kSteps> actions{};

void takeStepsInChild() {
  processEpoch.fetch_add(1, std::memory_order_relaxed);
  for (const auto& step : actions) {
    if (const auto action = step.load()) action();
  }
}

}  // namespace

void atForkInChild(ForkStep step, void (*action)()) noexcept {
  [[maybe_unused]] static const int registered =
      ::pthread_atfork(nullptr, nullptr, takeStepsInChild);
  auto& stored = actions[static_cast<std::size_t>(step)];
  if (stored.load(std::memory_order_relaxed) == nullptr) stored.store(action);
}

}  // namespace weft::detail
