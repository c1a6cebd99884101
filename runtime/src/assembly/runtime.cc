#include "weft/runtime.h"

#include "assembly/run.h"
#include "assembly/settings.h"

namespace weft {

struct Runtime::Parts {
  detail::Run run;
};

Runtime::Runtime(const Config& config) {
  detail::validate(config);
  parts_.reset(new Parts{detail::Run(config)});
}

Runtime::~Runtime() {
  if (parts_->run.canStop()) return;
  [[maybe_unused]] const Parts* abandoned = parts_.release();
}

}  // namespace weft
