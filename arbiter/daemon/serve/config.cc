#include "daemon/serve/config.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include "daemon/serve/toml_file.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

using std::chrono::milliseconds;
using support::printable;

constexpr off_t kMaxFileBytes = 1 << 20;

std::optional<id_t> findUser(const std::string& name) {
  if (const passwd* entry = ::getpwnam(name.c_str())) return entry->pw_uid;
  return support::parseNumber<id_t>(name);
}

std::optional<id_t> findGroup(const std::string& name) {
  if (const group* entry = ::getgrnam(name.c_str())) return entry->gr_gid;
  return support::parseNumber<id_t>(name);
}

// Turns the text of one file into a Config. It lasts for one call of parseConfig(), on the caller's
// thread.
class Parser : TomlFile {
 public:
  using TomlFile::TomlFile;

  Config parse() const {
    Config config = defaultConfig();
    for (const auto& [key, value] : root()) {
      if (key == "reserved_cpus") {
        config.reservedCpus = cpus(value);
        config.reservedCpusLine = value.source().begin.line;
      } else if (key == "release_timeout_ms") {
        config.timeouts.release = milliseconds(integer(key, value, 1, 60'000));
      } else if (key == "return_delay_ms") {
        config.timeouts.giveBack = milliseconds(integer(key, value, 0, 60'000));
      } else if (key == "steer_interrupts") {
        if (!value.is_boolean()) fail(value, "steer_interrupts must be true or false");
        config.steerInterrupts = value.value_or(false);
      } else if (key == "monitor_users") {
        config.monitorUsers = ids(key, value, "user", findUser);
      } else if (key == "monitor_groups") {
        config.monitorGroups = ids(key, value, "group", findGroup);
      } else if (key == "users") {
        readRules(value, "user", findUser, config.users);
      } else if (key == "groups") {
        readRules(value, "group", findGroup, config.groups);
      } else if (key == "containers") {
        if (!value.is_table()) fail(value, "write the rule as a table, [containers]");
        readRule(*value.as_table(), config.containers);
      } else if (key != "version") {
        unknown(key,
                "version, reserved_cpus, release_timeout_ms, return_delay_ms, steer_interrupts, "
                "monitor_users, monitor_groups, [users.NAME], [groups.NAME] and [containers]");
      }
    }
    return config;
  }

 private:
  CpuList cpus(const toml::node& node) const {
    std::optional<CpuList> list;
    if (const toml::array* array = node.as_array()) {
      std::set<int> numbers;
      for (const toml::node& element : *array) {
        numbers.insert(integer("each CPU", element, 0, support::kCpuNumberLimit - 1));
      }
      list.emplace(numbers.begin(), numbers.end());
    } else if (const auto text = node.value_exact<std::string>()) {
      list = support::parseCpuList(*text);
    }
    if (!list || list->empty()) {
      fail(node, "reserved_cpus must name at least one CPU, as in \"0-1,8\" or [0, 1, 8]");
    }
    return *list;
  }

  std::set<id_t> ids(std::string_view key, const toml::node& node, const std::string& kind,
                     std::optional<id_t> (*find)(const std::string&)) const {
    const std::string form =
        std::string(key) + " must be a list of names or numbers, as in [\"prometheus\", 120]";
    if (!node.is_array()) fail(node, form);
    std::set<id_t> found;
    for (const toml::node& element : *node.as_array()) {
      auto name = element.value_exact<std::string>();
      if (const auto number = element.value_exact<std::int64_t>()) name = std::to_string(*number);
      if (!name) fail(element, form);
      const auto id = find(*name);
      if (!id) {
        fail(element,
             "there is no " + kind + " '" + printable(*name) + "'; create it or give its number");
      }
      found.insert(*id);
    }
    return found;
  }

  void readRules(const toml::node& node, const std::string& kind,
                 std::optional<id_t> (*find)(const std::string&),
                 std::map<id_t, Rights>& rules) const {
    const std::string form = "write each rule as a table, [" + kind + "s.NAME]";
    if (!node.is_table()) fail(node, form);
    std::set<id_t> seen;
    for (const auto& [name, rule] : *node.as_table()) {
      if (!rule.is_table()) fail(rule, form);
      const auto id = find(std::string(name.str()));
      const std::string who = kind + " '" + printable(name.str()) + "'";
      if (!id) fail(rule, "there is no " + who + "; create it or give its number");
      if (!seen.insert(*id).second) fail(rule, "the " + who + " has a rule under another name");
      readRule(*rule.as_table(), rules.try_emplace(*id, kDefaultRights).first->second);
    }
  }

  void readRule(const toml::table& rule, Rights& rights) const {
    for (const auto& [key, value] : rule) {
      if (readRight(key, value, rights)) continue;
      unknown(key, "best_priority and max_cores; general settings go above the first rule");
    }
  }
};

// Nothing for a key that has its default, which an earlier release would not know.
std::string formatIds(const std::string& key, const std::set<id_t>& ids,
                      const std::set<id_t>& byDefault) {
  if (ids == byDefault) return "";
  std::string list;
  for (const id_t id : ids) list.append(list.empty() ? "" : ", ").append(std::to_string(id));
  return key + " = [" + list + "]\n";
}

std::string formatRule(const std::string& table, const Rights& rights) {
  std::string text = "\n[" + table + "]\n";
  text += "best_priority = " + std::to_string(rights.bestPriority) + "\n";
  if (rights.maxCores != Rights{}.maxCores) {
    text += "max_cores = " + std::to_string(rights.maxCores) + "\n";
  }
  return text;
}

std::string formatRules(const std::string& table, const std::map<id_t, Rights>& rules) {
  std::string text;
  for (const auto& [id, rights] : rules)
    text += formatRule(table + "." + std::to_string(id), rights);
  return text;
}

}  // namespace

std::optional<Rights> Config::rightsOf(const Credentials& credentials) const {
  Rights rights{.bestPriority = kPriorities - 1, .maxCores = 0};
  if (credentials.allocation) {
    rights = credentials.allocation->rights;
  } else if (const auto own = users.find(credentials.uid); own != users.end()) {
    rights = own->second;
  } else {
    for (const gid_t group : credentials.groups) {
      const auto rule = groups.find(group);
      if (rule == groups.end() || rule->second.maxCores == 0) continue;
      rights.bestPriority = std::min(rights.bestPriority, rule->second.bestPriority);
      rights.maxCores = std::max(rights.maxCores, rule->second.maxCores);
    }
  }
  return rights.maxCores > 0 ? std::optional(rights) : std::nullopt;
}

Rights Config::limitsOf(const Credentials& credentials) const {
  return rightsOf(credentials).value_or(Rights{.maxCores = 0});
}

Access Config::accessOf(const Credentials& credentials) const {
  const auto isAmong = [&](const auto& someUsers, const auto& someGroups) {
    return someUsers.contains(credentials.uid) ||
           std::ranges::any_of(credentials.groups,
                               [&](gid_t id) { return someGroups.contains(id); });
  };
  if (rightsOf(credentials)) return Access::kCores;
  if (credentials.allocation || isAmong(users, groups)) return Access::kServers;
  return isAmong(monitorUsers, monitorGroups) ? Access::kStatus : Access::kNone;
}

Config defaultConfig() {
  Config config;
  config.users[0] = Rights{};
  if (const auto group = findGroup("weft")) config.groups[*group] = kDefaultRights;
  if (const auto group = findGroup("weft-monitor")) config.monitorGroups = {*group};
  return config;
}

Config parseConfig(std::string_view text, const std::string& name) {
  return Parser(text, name).parse();
}

Config loadConfig(const std::string& path) {
  struct stat file {};
  if (::stat(path.c_str(), &file) == 0 &&
      (!S_ISREG(file.st_mode) || file.st_size > kMaxFileBytes)) {
    throw std::runtime_error(printable(path) + ": the configuration must be a file of up to 1 MiB");
  }
  const auto text = support::readFile(path);
  if (!text) support::throwErrno("cannot read the configuration " + printable(path));
  return parseConfig(*text, path);
}

std::string formatConfig(const Config& config) {
  const auto inMs = [](Duration duration) { return std::to_string(duration / milliseconds(1)); };
  std::string text = "version = " + std::to_string(TomlFile::kVersion) + "\n";
  if (!config.reservedCpus.empty()) {
    text += "reserved_cpus = \"" + support::formatCpuList(config.reservedCpus) + "\"\n";
  }
  text += "release_timeout_ms = " + inMs(config.timeouts.release) + "\n";
  text += "return_delay_ms = " + inMs(config.timeouts.giveBack) + "\n";
  text += config.steerInterrupts ? "steer_interrupts = true\n" : "steer_interrupts = false\n";
  text += formatIds("monitor_users", config.monitorUsers, {});
  text += formatIds("monitor_groups", config.monitorGroups, defaultConfig().monitorGroups);
  text += formatRules("users", config.users) + formatRules("groups", config.groups);
  if (config.containers != kDefaultRights) text += formatRule("containers", config.containers);
  return text;
}

}  // namespace weft::arbiter
