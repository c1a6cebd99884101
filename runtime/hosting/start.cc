// The functions of hosting.h that concern the process and not one thread.

#include "assembly/settings.h"
#include "hosting/hosting.h"
#include "os/fork_registry.h"

namespace weft::hosting {

std::shared_ptr<arbiter::CoreSource> openCoreSource(const Config& config, int connection) {
  detail::validate(config);
  return detail::openCoreSource(config, connection);
}

void atForkInChild(void (*action)()) noexcept {
  detail::atForkInChild(detail::ForkStep::kHost, action);
}

}  // namespace weft::hosting
