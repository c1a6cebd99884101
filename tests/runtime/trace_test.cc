#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "diag/trace_buffer.h"
#include "test_runtime.h"
#include "trace_reader.h"

namespace weft::test {
namespace {

class Tracing : public testing::Test {
 protected:
  ~Tracing() override { std::remove(path_.c_str()); }

  std::size_t fileSize() const {
    struct stat status {};
    ::stat(path_.c_str(), &status);
    return status.st_size;
  }

  const std::string path_ = testing::TempDir() + "weft-trace-" + std::to_string(::getpid());
};

TEST_F(Tracing, HasEveryTurnOfEveryThreadWithinItsGrant) {
  constexpr int kYields = 100;
  {
    const TestRuntime runtime(2, {.trace = path_});
    std::vector<ThreadId> threads;
    for (const char* name : {"left", "right", "alone"}) {
      const auto body = [name] {
        setThreadName(name);
        for (int turn = 0; turn < kYields; ++turn) yield();
      };
      threads.push_back(start(body, name[0] == 'a' ? kBackgroundClass : kOnCore1));
    }
    joinAll(threads);
  }
  const Trace trace(path_);
  EXPECT_EQ(trace.pid, ::getpid());
  EXPECT_EQ(trace.dropped, 0);
  EXPECT_FALSE(trace.isCutShort);
  for (const std::string name : {"left", "right", "alone"}) {
    const auto runs = trace.named(name);
    ASSERT_EQ(runs.size(), kYields + 1) << name;
    for (const Slice& run : runs) {
      EXPECT_EQ(run.track, name == "alone" ? "background core" : "core 1");
      EXPECT_EQ(run.depth, name == "alone" ? 0 : 1);
      EXPECT_GE(run.end, run.begin);
      EXPECT_EQ(run.arguments, runs[0].arguments);
    }
  }
  EXPECT_NE(trace.named("left")[0].arguments, trace.named("right")[0].arguments);
}

TEST_F(Tracing, HasEachGrantAndRelease) {
  {
    TestRuntime runtime(2, {.trace = path_});
    runtime.setCores(1);
    runtime.setCores(2);
  }
  std::map<std::string, int> grants;
  for (const Slice& grant : Trace(path_).named("granted")) {
    ++grants[grant.track];
    EXPECT_GE(grant.end, grant.begin);
    EXPECT_TRUE(grant.arguments.contains("cpu"));
  }
  EXPECT_EQ(grants, (std::map<std::string, int>{{"core 1", 1}, {"core 2", 2}}));
}

TEST_F(Tracing, ShowsARunThatHasNotEndedAndKeepsItsNameAsText) {
  const TestRuntime runtime(1, {.trace = path_});
  std::atomic<bool> seen = false;
  const ThreadId thread = start([&] {
    setThreadName(std::string(40, '\xff'));
    spinUntil(seen);
  });
  await([&] { return !Trace(path_).named("\\xff\\xff").empty(); });
  const Slice run = Trace(path_).named("\\xff")[0];
  seen = true;
  join(thread);
  EXPECT_EQ(run.name.size(), 31 * 4);
  EXPECT_EQ(run.end, 0);
}

TEST_F(Tracing, EndsAtItsLimitWhileThreadsGoOn) {
  const TestRuntime runtime(1, {.trace = path_, .traceMaxMegabytes = 1});
  await([&] {
    onUserThread([] {
      for (int turn = 0; turn < 1000; ++turn) yield();
    });
    return fileSize() > 900 << 10 && !Trace(path_).instants.empty();
  });
  EXPECT_LE(fileSize(), 1 << 20);
}

TEST_F(Tracing, AFileThatCannotGrowEndsTheTraceAndNotTheProcess) {
  rlimit before{};
  ASSERT_EQ(::getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small{10'000, before.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &small), 0);
  testing::internal::CaptureStderr();
  {
    const TestRuntime runtime(1, {.trace = path_});
    onUserThread([] {
      for (int turn = 0; turn < 1000; ++turn) yield();
    });
  }
  ::setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_NE(testing::internal::GetCapturedStderr().find("File too large"), std::string::npos);
  EXPECT_FALSE(Trace(path_).isCutShort);
}

TEST_F(Tracing, ABadPathIsRefusedWithItsCause) {
  ASSERT_EQ(::mkfifo(path_.c_str(), 0600), 0);
  const std::map<std::string, std::string> causes = {{path_, "not a regular file"},
                                                     {"/dev/null", "not a regular file"},
                                                     {path_ + "-absent/x", "No such file"}};
  for (const auto& [path, cause] : causes) {
    try {
      const Runtime runtime({.socket = "none", .trace = path});
      ADD_FAILURE() << path;
    } catch (const std::runtime_error& error) {
      EXPECT_TRUE(std::string(error.what()).starts_with("WEFT_TRACE: cannot write")) << path;
      EXPECT_NE(std::string(error.what()).find(cause), std::string::npos) << error.what();
    }
  }
  EXPECT_THROW(Runtime({.trace = path_, .traceMaxMegabytes = 0}), std::invalid_argument);
}

TEST(TraceBuffer, DropsAndCountsWholeRunsAndStillTakesGrants) {
  using Kind = detail::TraceEvent::Kind;
  constexpr auto kRuns = static_cast<std::int64_t>(detail::TraceBuffer::kCapacity);
  detail::TraceBuffer buffer;
  const detail::Thread thread{};
  const auto traceOneRun = [&] {
    buffer.beginRun(thread);
    buffer.endRun();
  };
  for (std::int64_t run = 0; run < kRuns; ++run) traceOneRun();
  buffer.beginGrant(0, false);
  buffer.endGrant();

  std::map<Kind, std::int64_t> counts;
  buffer.drain([&](const detail::TraceEvent& event) { ++counts[event.kind]; });
  EXPECT_GT(buffer.dropped(), 0);
  EXPECT_EQ(counts[Kind::kRun] + buffer.dropped(), kRuns);
  EXPECT_EQ(counts[Kind::kGrant], 1);
  EXPECT_EQ(counts[Kind::kEnd], counts[Kind::kRun] + 1);

  const std::int64_t dropped = buffer.dropped();
  traceOneRun();
  EXPECT_EQ(buffer.dropped(), dropped);
}

}  // namespace
}  // namespace weft::test
