#include "support/program_location.h"

#include <filesystem>

namespace weft::support {

std::string besideThisProgram(const std::string& name) {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const auto beside = (folder / name).lexically_normal();
  const auto helper = (folder / "../libexec/weft" / name).lexically_normal();
  std::error_code ignored;
  return !exists(beside, ignored) && exists(helper, ignored) ? helper : beside;
}

}  // namespace weft::support
