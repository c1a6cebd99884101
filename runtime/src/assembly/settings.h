#pragma once

#include <memory>

#include "weft/config.h"

namespace weft::detail {

// Throws std::invalid_argument, naming the setting, if one is out of range.
void validate(const Config& config);

// The source that `config` asks for. `connection` is as in arbiter::ClientOptions.
std::shared_ptr<arbiter::CoreSource> openCoreSource(const Config& config, int connection = -1);

}  // namespace weft::detail
