#include "support/search_path.h"

#include <cstdlib>
#include <sstream>

namespace weft::support {

std::vector<std::string> searchPath(const std::string& name) {
  if (name.find('/') != std::string::npos) return {name};
  const char* variable = std::getenv("PATH");
  std::istringstream folders(variable != nullptr ? variable : "/bin:/usr/bin");
  std::vector<std::string> paths;
  for (std::string folder; !name.empty() && std::getline(folders, folder, ':');) {
    paths.push_back((folder.empty() ? "." : folder) + "/" + name);
  }
  return paths;
}

}  // namespace weft::support
