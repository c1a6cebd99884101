#pragma once

#include <unistd.h>

#include <filesystem>
#include <optional>

#include "helpers/conditions.h"
#include "support/files.h"
#include "testbed/scoped_arbiter.h"

namespace weft::test {

// Where the cpuset controller is mounted, on cgroup v1 or v2; empty if it is not.
inline std::string cpusetMount() {
  if (std::filesystem::exists("/sys/fs/cgroup/cpuset/cpuset.cpus")) return "/sys/fs/cgroup/cpuset";
  const auto controllers = support::readFile("/sys/fs/cgroup/cgroup.controllers").value_or("");
  return controllers.find("cpuset") != std::string::npos ? "/sys/fs/cgroup" : "";
}

// For tests of programs that start an arbiter of their own.
class WithCpusets : public testing::Test {
 protected:
  void SetUp() override {
    WEFT_REQUIRE(::geteuid() == 0, "needs root");
    WEFT_REQUIRE(::access(cpusetMount().c_str(), W_OK) == 0, "needs writable cpusets");
    WEFT_REQUIRE(allCpus.size() >= 2, "needs two CPUs");
  }

  const support::CpuList allCpus = support::getAffinity();
};

class WithArbiter : public WithCpusets {
 protected:
  void SetUp() override {
    WithCpusets::SetUp();
    if (!IsSkipped() && !HasFatalFailure()) arbiter.emplace();
  }

  std::optional<testbed::ScopedArbiter> arbiter;
};

}  // namespace weft::test
