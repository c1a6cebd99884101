// The pure decisions about hosted servers: minimums, changes, names, units and states.
#include <gtest/gtest.h>

#include <algorithm>

#include "daemon/decide/change_rules.h"
#include "daemon/decide/minimum.h"
#include "daemon/decide/naming.h"
#include "daemon/decide/state.h"
#include "daemon/os/unit.h"

namespace weft::arbiter {
namespace {

// An empty `part` stands for no error.
template <typename Action>
testing::AssertionResult endsIn(const std::string& part, Action action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    const std::string text = error.what();
    return testing::AssertionResult(!part.empty() && text.find(part) != std::string::npos) << text;
  }
  return testing::AssertionResult(part.empty()) << "there was no error";
}

std::vector<int> spread(int minimum, std::vector<Part> parts) {
  spreadMinimum(minimum, parts);
  std::vector<int> cores(parts.size());
  std::ranges::transform(parts, cores.begin(), &Part::cores);
  return cores;
}

TEST(Minimum, GoesToEachProcessFirstAndNeverBeyondItsWorkers) {
  EXPECT_EQ(spread(2, {{4}, {0}, {4}, {4}}), (std::vector{1, 0, 1, 0}));
  EXPECT_EQ(spread(6, {{1}, {4}, {4}}), (std::vector{1, 3, 2}));
  EXPECT_EQ(spread(9, {{1}, {2}}), (std::vector{1, 2}));
  EXPECT_EQ(spread(3, {}), std::vector<int>{});
}

TEST(Minimum, MovesOnlyWhatItMust) {
  EXPECT_EQ(spread(1, {{1, 0}, {1, 1}}), (std::vector{0, 1}));
  EXPECT_EQ(spread(4, {{4, 3}, {4, 1}}), (std::vector{3, 1}));
  EXPECT_EQ(spread(4, {{4, 4}, {4, 0}}), (std::vector{3, 1}));
  EXPECT_EQ(spread(2, {{1, 0}, {0, 1}, {1, 1}}), (std::vector{1, 0, 1}));
  EXPECT_EQ(spread(2, {{4, 1}, {4, 3}, {4, 1}}), (std::vector{1, 1, 0}));
}

constexpr ServerSettings kOriginal{.minCores = 1, .maxCores = 4, .priority = 3};

TEST(ChangeRules, AChangeKeepsWhatItDoesNotName) {
  const ChangeTarget target{.settings = kOriginal};
  EXPECT_EQ(applyChange({.minCores = 4, .isOn = false}, target, 0, Rights{}),
            (ServerSettings{.minCores = 4, .maxCores = 4, .priority = 3, .isOn = false}));
  EXPECT_TRUE(endsIn("above --max_cores=0", [&] { applyChange({.maxCores = 0}, target, 0, {}); }));
}

TEST(ChangeRules, TheStartersRuleBindsEvenRoot) {
  const ChangeTarget target{.starter = 7, .rights = {.bestPriority = 2, .maxCores = 3}};
  const std::pair<SettingsChange, const char*> cases[] = {
      {{.minCores = 3, .maxCores = 3, .priority = 2}, ""},
      {{.minCores = 4}, "allows user 7 at most --min_cores=3"},
      {{.maxCores = 4}, "raise max_cores"},
      {{.priority = 1}, "lower best_priority"},
  };
  for (const uid_t asker : {0, 7}) {
    for (const auto& one : cases) {
      EXPECT_TRUE(endsIn(one.second, [&] { applyChange(one.first, target, asker, Rights{}); }));
    }
  }
  EXPECT_TRUE(
      endsIn("neither started", [&] { applyChange({.isOn = false}, target, 8, Rights{}); }));
}

TEST(ChangeRules, TheUserOfRootsServerGetsItsOwnRuleOrTheOriginalSettings) {
  const ChangeTarget target{.settings = {.maxCores = 9}, .original = kOriginal, .users = {0, 7}};
  const Rights own{.bestPriority = 2, .maxCores = 6};
  const std::tuple<SettingsChange, std::optional<Rights>, const char*> cases[] = {
      {{.minCores = 1, .maxCores = 4, .priority = 3, .mode = Mode::kLending}, {}, ""},
      {{.minCores = 2}, {}, "at most --min_cores=1"},
      {{.maxCores = 5}, {}, "at most --max_cores=4"},
      {{.priority = 2}, {}, "at best --priority=3"},
      {{.mode = Mode::kDedicated}, {}, "may not give it dedicated cores"},
      {{.minCores = 6, .maxCores = 6, .priority = 2, .mode = Mode::kDedicated}, own, ""},
      {{.maxCores = 7}, own, "at most --max_cores=6"},
      {{.priority = 1}, own, "at best --priority=2"},
  };
  for (const auto& one : cases) {
    EXPECT_TRUE(endsIn(std::get<2>(one),
                       [&] { applyChange(std::get<0>(one), target, 7, std::get<1>(one)); }));
  }
}

TEST(Naming, TakesAPidAUnitOrAName) {
  const Candidate all[] = {{1, 10, "nginx", "web.service"},
                           {1, 11, "nginx", "web.service"},
                           {2, 20, "redis", "redis.service"},
                           {3, 30, "redis", "session-1.scope"},
                           {4, 40, "a-very-long-nam", ""}};
  const std::pair<const char*, std::uint64_t> names[] = {{"11", 1},
                                                         {"nginx", 1},
                                                         {"web", 1},
                                                         {"redis.service", 2},
                                                         {"session-1.scope", 3},
                                                         {"a-very-long-name", 4}};
  for (const auto& [name, group] : names) EXPECT_EQ(findNamed(name, all).group, group) << name;
  EXPECT_TRUE(endsIn("of one: redis (pid 20, redis.service), redis (pid 30, session-1.scope)",
                     [&] { findNamed("redis", all); }));
  EXPECT_TRUE(endsIn("'\\x1b'; choose from nginx (pid 10, web.service), redis",
                     [&] { findNamed("\x1b", all); }));
  EXPECT_TRUE(endsIn("start one with weft run", [] { findNamed("12", {}); }));
}

TEST(Unit, IsTheInnermostServiceOrElseAScopeThatIsNotWefts) {
  EXPECT_EQ(unitNamedBy("/weft.slice/cache.service/app-7/rest"), "cache.service");
  EXPECT_EQ(unitNamedBy("/user.slice/user@1.service/app.slice/b.service/c.scope"),
            "user@1.service/b.service");
  EXPECT_EQ(unitNamedBy("/user.slice/user@1.service/app.slice/c.scope/b.service"),
            "user@1.service");
  EXPECT_EQ(unitNamedBy("/weft.slice/cache.service/nginx.service"), "cache.service");
  EXPECT_EQ(unitNamedBy("/machine.slice/box.scope/system.slice/nginx.service"), "box.scope");
  EXPECT_EQ(unitNamedBy("/weft.slice/weft-app-7-1.scope/nginx.service"), "");
  EXPECT_EQ(unitNamedBy("/box/system.slice/nginx.service"), "");
  EXPECT_LE(unitNamedBy("/user@1.service/" + std::string(240, '\xff') + ".service").size(), 256u);
  EXPECT_EQ(unitNamedBy("/user.slice/session-4.scope"), "session-4.scope");
  EXPECT_EQ(unitNamedBy("/weft.slice/weft-app-7-1.scope/others"), "");
  EXPECT_EQ(unitNamedBy("/a\x1b.service"), "a\\x1b.service");
  EXPECT_EQ(unitNamedBy("/"), "");
}

TEST(State, FollowsTheSwitchThenTheConfigurationThenTheReportThenTheCores) {
  const auto verdict = [](const Circumstances& circumstances, AppStatus status) {
    judgeState(circumstances, status);
    return nameOf(status.state.value()) + ": " + status.stateReason;
  };
  const AppStatus off{.settings = ServerSettings{.isOn = false}};
  const std::tuple<Circumstances, AppStatus, const char*> cases[] = {
      {{false, true, "it said off", 0, 1}, off, "unhosted: it said off"},
      {{false, false, "it is static", 1, 1}, off, "unhosted: it is switched off"},
      {{false, true, "why", 0, 1},
       {.uid = 7},
       "no-cores: the arbiter's configuration allows user 7"},
      {{true, false, "", 1, 0}, {}, "no-cores: every CPU is reserved"},
      {{false, false, "it is static", 0, 1}, {}, "unhosted: it is static"},
      {{false, true, "", 1, 1}, {}, "unhosted: its runtime has not registered"},
      {{true, true, "", 1, 1},
       {.requestedCores = 1, .shortfall = Shortfall::kUserLimit},
       "no-cores: its user's other"},
      {{true, true, "", 1, 1}, {.cpus = {1}, .requestedCores = 2}, "hosted: "},
      {{true, false, "", 1, 1}, {}, "hosted: "},
  };
  for (const auto& [circumstances, status, start] : cases) {
    EXPECT_TRUE(verdict(circumstances, status).starts_with(start))
        << verdict(circumstances, status);
  }
}

}  // namespace
}  // namespace weft::arbiter
