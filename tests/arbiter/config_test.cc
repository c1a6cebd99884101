#include "daemon/serve/config.h"

#include <gtest/gtest.h>

#include <random>

#include "daemon/serve/allocation_file.h"

namespace weft::arbiter {
namespace {

using namespace std::chrono_literals;

const std::string kEveryKey = R"(version = 1
reserved_cpus = "0-1,8"
release_timeout_ms = 25
return_delay_ms = 0
steer_interrupts = true
monitor_users = ["root", 4010]
monitor_groups = [5010]

[users.root]
best_priority = 2

[users.4001]
max_cores = 3

[groups.5001]
best_priority = 5
max_cores = 6

[groups.5002]
best_priority = 3
max_cores = 2
)";

template <typename Load>
std::string complaintOf(Load load) {
  try {
    load();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "";
}

std::string understood(const std::string& text) { return formatConfig(parseConfig(text, "f")); }

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

TEST(Config, ReadsEveryKey) {
  const Config config = parseConfig(kEveryKey, "f");
  EXPECT_EQ(config.reservedCpus, (CpuList{0, 1, 8}));
  EXPECT_EQ(config.timeouts.release, 25ms);
  EXPECT_EQ(config.timeouts.giveBack, 0ms);
  EXPECT_TRUE(config.steerInterrupts);
  EXPECT_EQ(config.rightsOf({0}), Rights{.bestPriority = 2});
  EXPECT_EQ(understood(formatConfig(config)), formatConfig(config));
}

TEST(Config, PrintsTheRuleForContainersOnlyIfItIsNotTheDefault) {
  EXPECT_EQ(parseConfig("", "f").containers, Rights{.bestPriority = 1});
  EXPECT_EQ(understood("[containers]"), understood(""));
  EXPECT_EQ(understood("[containers]\nmax_cores = 0"),
            understood("") + "\n[containers]\nbest_priority = 1\nmax_cores = 0\n");
  EXPECT_TRUE(complaintOf([] { understood("containers = 2"); }).ends_with("[containers]"));
  EXPECT_TRUE(
      complaintOf([] { understood("[containers]\ncores = 2"); }).starts_with("f:2: unknown"));
}

TEST(Config, GivesRootInAnAllocationOnlyTheAllocationsRights) {
  const auto terms = std::make_shared<AllocationTerms>(AllocationTerms{.rights = {3, 2}});
  const Config config = parseConfig(kEveryKey, "f");
  EXPECT_EQ(config.rightsOf({0, {5001}, terms}), (Rights{3, 2}));
  terms->rights.maxCores = 0;
  EXPECT_EQ(config.accessOf({0, {5001}, terms}), Access::kServers);
}

TEST(AllocationFile, HasRightsAndLabels) {
  const AllocationFile file = parseAllocationFile(
      "version = 1\nmax_cores = 2\nnamespace = 'n'\npod = \"p\\u001b\"\ncontainer = 'c'", "f");
  EXPECT_EQ(file.rights, (Rights{1, 2}));
  EXPECT_EQ(file.labels, (PodLabels{"n", "p\\x1b", "c"}));
  EXPECT_EQ(parseAllocationFile("max_cores = 0\nbest_priority = 0", "f").rights, (Rights{0, 0}));
}

TEST(AllocationFile, NamesTheLineAndTheCauseOfAMistake) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "f:1: max_cores is missing"},
      {"version = 2\nnew_key = 1", "f:1: this release reads only version = 1"},
      {"max_cores = -1", "f:1: max_cores must be a whole number"},
      {"max_cores = 1\nbest_priority = 8", "f:2: best_priority must be a whole number"},
      {"max_cores = 1\npod = 5", "f:2: pod must be a text"},
      {"max_cores = 1\npod = '" + std::string(254, 'p') + "'", "f:2: pod must be a text"},
      {"max_cores = 1\ncores = 1", "f:2: unknown key 'cores'"},
      {replaced(std::string(5000, 'a'), "a", "a.") + "a = 1", "f:1: a key has more than"},
  };
  for (const auto& one : cases) {
    const std::string complaint = complaintOf([&] { parseAllocationFile(one.first, "f"); });
    EXPECT_TRUE(complaint.starts_with(one.second)) << complaint;
  }
}

TEST(AllocationFile, IsKnownByItsName) {
  EXPECT_EQ(allocationNamedBy("pod-1.a_b.toml"), "pod-1.a_b");
  for (const char* other :
       {"a", "a.toml~", ".a.toml", "#a.toml#", "a.toml.swp", "..toml", ".toml"}) {
    EXPECT_EQ(allocationNamedBy(other), std::nullopt) << other;
  }
  EXPECT_EQ(complaintOf([] { checkAllocationName(std::string(128, 'a'), "f"); }), "");
  for (const std::string& bad :
       {std::string(129, 'a'), std::string("a.toml"), std::string("a b")}) {
    EXPECT_NE(complaintOf([&] { checkAllocationName(bad, "f"); }), "") << bad;
  }
}

TEST(Config, PrefersAUsersOwnRuleToTheBestOfItsGroups) {
  const Config config = parseConfig(kEveryKey + "[users.4002]\nmax_cores = 0\n", "f");
  EXPECT_EQ(config.rightsOf({4001, {5001}}), (Rights{1, 3}));
  EXPECT_EQ(config.rightsOf({4002, {5001}}), std::nullopt);
  EXPECT_EQ(config.rightsOf({4003, {5001, 5002}}), (Rights{3, 6}));
}

TEST(Config, GivesEachUserTheAccessOfItsRuleOrElseOfTheMonitorKeys) {
  const Config config = parseConfig(kEveryKey + "[groups.5003]\nmax_cores = 0\n", "f");
  EXPECT_EQ(config.accessOf({0}), Access::kCores);
  EXPECT_EQ(config.accessOf({4010, {5001}}), Access::kCores);
  EXPECT_EQ(config.accessOf({4011, {5003}}), Access::kServers);
  EXPECT_EQ(config.accessOf({4010}), Access::kStatus);
  EXPECT_EQ(config.accessOf({4011, {5010}}), Access::kStatus);
  EXPECT_EQ(config.accessOf({5010, {4010}}), Access::kNone);
}

TEST(Config, AdmitsNoStrangerByDefault) {
  EXPECT_EQ(defaultConfig().rightsOf({0}), Rights{});
  EXPECT_EQ(defaultConfig().rightsOf({4001, {0, 4001}}), std::nullopt);
}

TEST(Config, TheSampleAndAnEmptyFileGiveTheDefaults) {
  EXPECT_EQ(formatConfig(loadConfig(WEFT_SAMPLE_CONFIG)), formatConfig(defaultConfig()));
  EXPECT_EQ(understood(""), formatConfig(defaultConfig()));
}

TEST(Config, LoadsFilesAsEditorsSaveThem) {
  const std::string crlf = replaced(kEveryKey, "\n", "\r\n");
  for (const std::string& text :
       {crlf, "\xef\xbb\xbf" + kEveryKey, "\xef\xbb\xbf# caf\xc3\xa9\r\n" + crlf,
        kEveryKey.substr(0, kEveryKey.size() - 1), replaced(kEveryKey, "\n", " \t\n\n\t"),
        replaced(kEveryKey, "\"0-1,8\"", "[8, 0, 1,]"), replaced(kEveryKey, "0-1,8", " 0-1, 8")}) {
    EXPECT_EQ(understood(text), understood(kEveryKey)) << text;
  }
}

std::string repeated(const std::string& part, int count) {
  std::string text;
  while (count-- > 0) text += part;
  return text;
}

TEST(Config, RefusesNestingThatWouldOverflowTheStack) {
  const std::string key = repeated("a.", 100'000) + "a";
  for (const std::string& text :
       {key + " = 1", "[" + key + "]", "[[" + key + "]]", "x = {" + key + " = 1}",
        repeated("\",\" . '#' . \"\\\"=\".", 40'000) + "a = 1",
        "x = {y = \"\"\"#'\"\"\"\", " + key + " = 1}", "x = {y = '\\', " + key + " = 1}",
        "x = " + repeated("[", 100'000), "x = " + repeated("{a=", 100'000),
        "x = " + repeated("{" + repeated("a.", 15) + "a = [", 120) + repeated("]}", 120)}) {
    const std::string complaint = complaintOf([&] { parseConfig("\n" + text, "f"); });
    EXPECT_TRUE(complaint.starts_with("f:2: ")) << text.substr(0, 40) << " gave " << complaint;
  }
}

TEST(Config, DoesNotTakeDotsInCommentsOrStringsForParts) {
  const std::string dots(100, '.');
  EXPECT_EQ(understood("# it's " + dots + "\n" + kEveryKey + "#" + dots), understood(kEveryKey));
  for (const char* quote : {"'", "\"", "'''", "\"\"\""}) {
    const std::string text = "monitor_users = [" + (quote + dots) + quote + "]";
    EXPECT_TRUE(complaintOf([&] { understood(text); }).starts_with("f:1: there is no user"))
        << text;
  }
}

TEST(Config, NamesTheFileTheLineAndTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"\nreserve_cpus = 1", "f:2: unknown key 'reserve_cpus'"},
      {"\r\n\r\n[user.root]", "f:3: unknown key 'user'"},
      {"[users.root]\nrelease_timeout_ms = 1", "f:2: unknown key 'release_timeout_ms'"},
      {"\"\\u001b[2J\" = 1", "f:1: unknown key '\\x1b[2J'"},
      {"version = 2\nnew_key = 1", "f:1: this release reads only version = 1"},
      {"release_timeout_ms = 0", "f:1: release_timeout_ms must be a whole number from 1 to"},
      {"release_timeout_ms = \"10\"", "f:1: release_timeout_ms must be a whole number"},
      {"return_delay_ms = 2.5", "f:1: return_delay_ms must be a whole number"},
      {"steer_interrupts = 1", "f:1: steer_interrupts must be true or false"},
      {"reserved_cpus = []", "f:1: reserved_cpus must name at least one CPU"},
      {"reserved_cpus = \"3-1\"", "f:1: reserved_cpus must name at least one CPU"},
      {"reserved_cpus = [0,\n-1]", "f:2: each CPU must be a whole number"},
      {"[users.root]\nbest_priority = 8", "f:2: best_priority must be a whole number from 0 to 7"},
      {"\n[groups.no-such-group]", "f:2: there is no group 'no-such-group'"},
      {"[users.0]\n[users.root]", "f:2: the user 'root' has a rule under another name"},
      {"monitor_users = \"root\"", "f:1: monitor_users must be a list"},
      {"monitor_groups = [0,\n1.5]", "f:2: monitor_groups must be a list"},
      {"monitor_users = [-1]", "f:1: there is no user '-1'"},
      {"users = 1", "f:1: write each rule as a table"},
      {"version = 1\nversion = 1", "f:2: "},
      {"\n\nreserved_cpus = \"0", "f:3: "},
  };
  for (const auto& entry : cases) {
    const std::string complaint = complaintOf([&] { parseConfig(entry.first, "f"); });
    EXPECT_TRUE(complaint.starts_with(entry.second)) << entry.first << " gave " << complaint;
  }
}

TEST(Config, RefusesWhatIsNoSmallTextFile) {
  EXPECT_NE(complaintOf([] {
              parseConfig({"\xff\xfev\0", 4}, "f");
            }).find("save it as UTF-8"),
            std::string::npos);
  EXPECT_NE(complaintOf([] { loadConfig("/dev/zero"); }).find("up to 1 MiB"), std::string::npos);
  EXPECT_NE(complaintOf([] { loadConfig("/no/such.toml"); }).find("/no/such.toml"),
            std::string::npos);
}

// A reload must never end the daemon.
TEST(Config, AnswersDamagedFilesWithOnePrintableLine) {
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed)
  const std::string alphabet = "\n\r[]{}\"'=.,#\\-_ 019ae\x01\xc3\xff";
  for (int round = 0; round < 5000; ++round) {
    std::string text = kEveryKey;
    for (auto edits = 1 + random() % 3; edits > 0; --edits) {
      text.replace(random() % text.size(), random() % 3, 1, alphabet[random() % alphabet.size()]);
    }
    const std::string complaint = complaintOf([&] { parseConfig(text, "f"); });
    ASSERT_TRUE(complaint.empty() || complaint.starts_with("f:")) << complaint;
    for (const char c : complaint) ASSERT_TRUE(c >= ' ' && c <= '~') << complaint;
  }
}

}  // namespace
}  // namespace weft::arbiter
