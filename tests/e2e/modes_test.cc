// What each mode of `weft run` does to a hosted memcached and to the batch job beside it.

#include <sched.h>

#include "hosted_memcached.h"
#include "support/folder.h"
#include "testbed/batch_job.h"

namespace weft::test {
namespace {

using testbed::BatchJob;

class Modes : public HostedMemcached {
 protected:
  // Whether one of the server's threads whose name begins with `name` has real-time priority.
  static bool isProtected(const Memcached& server, const std::string& name) {
    const std::string tasks = "/proc/" + std::to_string(server.pid()) + "/task/";
    return std::ranges::any_of(support::listFolder(tasks), [&](const std::string& tid) {
      return support::readFile(tasks + tid + "/comm").value_or("").starts_with(name) &&
             (::sched_getscheduler(std::stoi(tid)) & ~SCHED_RESET_ON_FORK) == SCHED_FIFO;
    });
  }

  // The server holds a core and answers on it, and the job gets work done there all the same.
  void expectSharing(const Memcached& server) {
    BatchJob job(arbiter->command("batch"), 2);
    const auto cores = awaitCores(server);
    ASSERT_FALSE(cores.empty());
    EXPECT_TRUE(eventually([&] { return isProtected(server, "weft-core"); }));
    job.startPinningTo(cores[0]);
    const auto products = job.productsOn(cores);
    EXPECT_TRUE(allCorrect(LoadGenerator(server.port(), kMixed).run({{2000, 300ms}})));
    EXPECT_TRUE(eventually([&] { return job.productsOn(cores) > products; }));
  }
};

TEST_F(Modes, WithNoFlagAnIdleServerIsProtectedAndHoldsNoCore) {
  const auto server = start();
  EXPECT_TRUE(eventually([&] { return isProtected(server, "weft-shared") && !holdsCore(server); }));
  EXPECT_FALSE(isProtected(server, "weft-core"));
  EXPECT_FALSE(isProtected(server, "mc-"));
}

TEST_F(Modes, WithNoFlagBatchWorkGetsTheGaps) { expectSharing(start({"--min_cores=1"})); }

TEST_F(Modes, LendingSharesTheCoreAndLeavesTheSharedCoreOrdinary) {
  for (const char* flag : {"--lend", "--mode=lend"}) {
    const auto server = start({flag, "--min_cores=1"});
    expectSharing(server);
    EXPECT_FALSE(isProtected(server, "weft-shared")) << flag;
  }
}

TEST_F(Modes, ADedicatedCoreIsEmptiedAndProtected) {
  for (const char* flag : {"--mode=dedicated", "--lend=false"}) {
    const BatchJob job(arbiter->command("batch"), 2);
    const auto server = start({flag, "--min_cores=1"});
    ASSERT_FALSE(awaitCores(server).empty());
    EXPECT_NE(job.allowedCpus(), allCpus) << flag;
    EXPECT_TRUE(eventually([&] { return isProtected(server, "weft-core"); })) << flag;
    EXPECT_FALSE(isProtected(server, "weft-shared")) << flag;
  }
}

}  // namespace
}  // namespace weft::test
