// Debian's memcached.service with Weft's drop-in, on the guest's eight CPUs. Starting it is slow
// under emulation, so the cases share it, and run in order.
#include <filesystem>
#include <utility>

#include "bench/saturating_load.h"
#include "machine.h"
#include "support/files.h"

namespace weft::arbiter {
namespace {

constexpr int kPort = 11211;
constexpr int kMostCores = 3;
constexpr int kStockWorkers = 4;
const bench::Workload kStored = {.connections = 4, .keys = 256, .valueBytes = 20, .patience = 120s};
const std::string kShowSandbox =
    "systemctl show memcached | grep -E '^(Protect|Private|Restrict|NoNew|Capab|MemoryDeny)'";

class MemcachedService : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    ASSERT_NE(std::getenv("WEFT_GUEST"), nullptr) << "this takes over the machine; use run-guest";
    sandboxBefore = shell(kShowSandbox);
    shell(R"(systemd-sysusers /usr/local/lib/sysusers.d/weft.conf
      mkdir -p /etc/systemd/system/memcached.service.d
      cd /etc/systemd/system/memcached.service.d
      ln -s /usr/local/share/weft/memcached-weft.conf .
      printf '[Service]\nEnvironment=WEFT_MAX_CORES=)" +
          std::to_string(kMostCores) + R"(\n' >cores.conf
      systemctl daemon-reload
      systemctl start memcached)");
    pid = mainPidOf("memcached");
    ASSERT_TRUE(eventually(store, 120s));
  }

  static void TearDownTestSuite() {
    if (testing::UnitTest::GetInstance()->Failed()) {
      std::puts(attempt("journalctl --no-pager -n 50 -u memcached -u weft-arbiter").text.c_str());
    }
  }

  static bool store() try {
    bench::LoadGenerator(kPort, kStored).preload();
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

  // So the maintenance threads, and workers that have gone home, are on the unmanaged cores.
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

  static inline std::string sandboxBefore;
  static inline pid_t pid = 0;
};

TEST_F(MemcachedService, KeepsItsSandboxAndItsSettings) {
  EXPECT_TRUE(mentions(sandboxBefore, "MemoryDenyWriteExecute=yes"));
  EXPECT_EQ(shell(kShowSandbox), sandboxBefore);
  EXPECT_EQ(shell("ps -o user=,args= " + std::to_string(pid)),
            "memcache /usr/bin/memcached -m 64 -p 11211 -u memcache -l 127.0.0.1 -P "
            "/var/run/memcached/memcached.pid");
}

// Stock memcached would give every busy connection here to the same worker.
TEST_F(MemcachedService, CoresFollowASkewedLoadAndShareIt) {
  // The emulator runs one CPU at a time, so the queues must outlast the client's absences.
  constexpr std::uint32_t kDepth = 64;
  bench::SaturatingLoad load(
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
    return (total < kEnoughBytes || !keptOff) && std::chrono::steady_clock::now() < deadline;
  });

  ASSERT_GE(total, kEnoughBytes) << "it holds " << support::formatCpuList(held);
  EXPECT_EQ(std::ssize(work), kMostCores);
  for (const auto& [name, bytes] : work) {
    const double share = bytes / total * kMostCores;
    std::printf("A core did %.2f times its share\n", share);
    // A faster core takes more, and nothing makes emulated CPUs equally fast. So this only
    // tells a spread from none, which would be 3, 0 and 0.
    EXPECT_LT(share, 2) << name;
    EXPECT_GT(share, 0.2) << name;
  }
  EXPECT_TRUE(keptOff);
  EXPECT_TRUE(eventually([] { return cores().empty(); }, 60s));
}

TEST_F(MemcachedService, StopsCleanly) {
  EXPECT_EQ(mainPidOf("memcached"), pid);
  shell("systemctl stop memcached");
  EXPECT_EQ(shell("systemctl show --value -p Result memcached"), "success");
}

}  // namespace
}  // namespace weft::arbiter
