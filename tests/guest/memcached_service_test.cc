// Debian's memcached.service with Weft's drop-in, on the guest's eight CPUs. use-packages sets it
// up, and picks the cases.
#include <cinttypes>
#include <filesystem>
#include <utility>

#include "machine.h"
#include "support/files.h"
#include "testbed/saturating_load.h"

namespace weft::arbiter {
namespace {

constexpr int kPort = 11211;
// WEFT_MAX_CORES.
constexpr int kMostCores = 3;
constexpr int kStockWorkers = 4;
const testbed::Workload kStored = {
    .connections = 4, .keys = 256, .valueBytes = 20, .patience = 120s};

class MemcachedService : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    ASSERT_NE(std::getenv("WEFT_GUEST"), nullptr) << "this takes over the machine; use run-guest";
    pid = mainPidOf("memcached");
    ASSERT_TRUE(eventually(store, 120s));
  }

  static bool store() try {
    testbed::LoadGenerator(kPort, kStored).preload();
    return true;
  } catch (const std::system_error&) {
    return false;
  }

  static CpuList cores() {
    for (const auto& app : statusAt(kDefaultSocket).value_or(Status{}).apps) {
      if (app.pid == pid) return app.cpus;
    }
    return {};
  }

  // By the kernel's count: the bytes that each dedicated core's thread has read.
  static std::map<std::string, double> bytesReadByCores() {
    std::map<std::string, double> bytes;
    for (const auto& task : std::filesystem::directory_iterator(folder() + "/task")) {
      const auto name = support::readFile(task.path() / "comm").value();
      if (name.starts_with("weft-core")) bytes[name] = bytesReadBy(task.path());
    }
    return bytes;
  }

  // So the maintenance threads, and workers on their own kernel threads, are on the unmanaged
  // cores.
  static bool onlyCoreThreadsMayUse(const CpuList& cpus) {
    return std::ranges::all_of(
        std::filesystem::directory_iterator(folder() + "/task"), [&](const auto& task) {
          return common(getAffinity(std::stoi(task.path().filename())), cpus).empty() ||
                 support::readFile(task.path() / "comm").value().starts_with("weft-core");
        });
  }

  static double bytesReadBy(const std::string& task) {
    const auto io = support::readFile(task + "/io").value();
    return std::stod(io.substr(io.find(' ')));
  }

  static std::string folder() { return "/proc/" + std::to_string(pid); }

  static inline pid_t pid = 0;
};

// Stock memcached would give every busy connection here to the same worker.
TEST_F(MemcachedService, CoresFollowASkewedLoadAndShareIt) {
  // The emulator runs one CPU at a time, so the queues must outlast the client's absences.
  constexpr std::uint32_t kDepth = 64;
  testbed::SaturatingLoad load(
      kPort, kStored,
      {.connections = 128, .depth = kDepth, .stride = kStockWorkers, .sleeps = true});
  ASSERT_TRUE(eventually([] { return cores().empty(); }, 60s));

  // Bytes of requests that each kernel thread has read while all the cores were held.
  constexpr double kEnoughBytes = 500 * kDepth * 12;
  std::map<std::string, double> work;
  double total = 0;
  std::map<std::string, double> last;
  CpuList held;
  bool keptOff = false;
  // A faster core takes more, and QEMU gives its CPUs turns of very unequal length. So this only
  // tells a spread from none, which would be 3, 0 and 0. SkewedLoad.* checks the balance.
  const auto isSpread = [&] {
    return total >= kEnoughBytes && std::ranges::all_of(work, [&](const auto& core) {
             const double share = core.second / total * kMostCores;
             return share > 0.2 && share < 2;
           });
  };
  const auto deadline = std::chrono::steady_clock::now() + 200s;
  load.runWhile([&] {
    const bool heldAll = std::exchange(held, cores()).size() == kMostCores;
    const auto before = std::exchange(last, bytesReadByCores());
    if (!heldAll || held.size() != kMostCores) return std::chrono::steady_clock::now() < deadline;
    for (const auto& [name, bytes] : before) {
      work[name] += last[name] - bytes;
      total += last[name] - bytes;
    }
    if (!keptOff) keptOff = onlyCoreThreadsMayUse(held) && cores() == held;
    return (!isSpread() || !keptOff) && std::chrono::steady_clock::now() < deadline;
  });

  ASSERT_GE(total, kEnoughBytes) << "it holds " << support::formatCpuList(held);
  EXPECT_EQ(std::ssize(work), kMostCores);
  for (const auto& core : work) {
    std::printf("A core did %.2f times its share\n", core.second / total * kMostCores);
  }
  EXPECT_TRUE(isSpread());
  EXPECT_TRUE(keptOff);
  EXPECT_TRUE(eventually([] { return cores().empty(); }, 60s));
}

TEST_F(MemcachedService, StopsCleanly) {
  EXPECT_EQ(mainPidOf("memcached"), pid);
  shell("systemctl stop memcached");
  EXPECT_EQ(shell("systemctl show --value -p Result memcached"), "success");
}

// With WEFT_MIN_CORES=1, since a load that earns a core would starve apt under emulation.
TEST_F(MemcachedService, HoldsACoreThatABatchServiceLoses) {
  const auto holdsACoreAlone = [] {
    const CpuList held = cores();
    const CpuList batch = getAffinity(mainPidOf("batch"));
    return !held.empty() && !batch.empty() && common(batch, held).empty();
  };
  EXPECT_TRUE(eventually(holdsACoreAlone, 60s));
}

TEST_F(MemcachedService, ServesThroughAnUpgrade) {
  const auto holdsACore = [] { return !cores().empty(); };
  ASSERT_TRUE(eventually(holdsACore, 60s));
  const pid_t arbiter = mainPidOf("weft-arbiter");

  testbed::LoadGenerator load(kPort, kStored);
  load.preload();
  load.start({{.rate = 20, .duration = 1h}});
  ChildProcess upgrade({"sh", "-c", "cd /srv/next && follow-manual Upgrade 2>&1"});
  ASSERT_EQ(upgrade.wait(400s), 0) << upgrade.output();
  EXPECT_TRUE(eventually(holdsACore, 60s));
  const auto result = load.stop();

  std::printf("%" PRIu64 " requests were answered during the upgrade\n", result.correct());
  EXPECT_GT(result.correct(), 0U);
  EXPECT_EQ(result.wrong + result.missing, 0U) << result.firstProblem;
  EXPECT_NE(mainPidOf("weft-arbiter"), arbiter);
  EXPECT_EQ(mainPidOf("memcached"), pid);
}

}  // namespace
}  // namespace weft::arbiter
