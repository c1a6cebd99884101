#include "daemon/decide/change_rules.h"

#include <algorithm>
#include <stdexcept>

namespace weft::arbiter {
namespace {

using std::to_string;

// How far a change may go.
struct Bounds {
  int minCores = 0;
  int maxCores = 0;
  int bestPriority = 0;
};

// `who` is the subject of the error's sentence.
void checkBounds(const SettingsChange& change, const Bounds& bounds, const std::string& who,
                 const std::string& coresRemedy, const std::string& priorityRemedy) {
  const auto checkCores = [&](const char* flag, std::optional<int> cores, int most) {
    if (cores.value_or(0) <= most) return;
    throw std::runtime_error(who + " at most --" + flag + "=" + to_string(most) +
                             "; ask for fewer, or " + coresRemedy);
  };
  checkCores("min_cores", change.minCores, bounds.minCores);
  checkCores("max_cores", change.maxCores, bounds.maxCores);
  if (change.priority && *change.priority < bounds.bestPriority) {
    throw std::runtime_error(who + " at best --priority=" + to_string(bounds.bestPriority) +
                             "; give a higher number, or " + priorityRemedy);
  }
}

// The server has the rights of whoever started it. The user that it runs as must not gain those.
void checkBorrowedRights(const SettingsChange& change, const ServerSettings& original, uid_t asker,
                         const std::optional<Rights>& askersRights) {
  const Rights own = askersRights.value_or(Rights{.bestPriority = kPriorities - 1, .maxCores = 0});
  const std::string who = "another user started this server, so user " + to_string(asker);
  checkBounds(change,
              {std::max(own.maxCores, original.minCores), std::max(own.maxCores, original.maxCores),
               std::min(own.bestPriority, original.priority)},
              who + " may give it", "do this as root", "do this as root");
  if (!askersRights && change.mode == Mode::kDedicated && original.mode != Mode::kDedicated) {
    throw std::runtime_error(who + " may not give it dedicated cores; do this as root");
  }
}

}  // namespace

ServerSettings applyChange(const SettingsChange& change, const ChangeTarget& target, uid_t asker,
                           const std::optional<Rights>& askersRights) {
  if (asker != 0 && asker != target.starter) {
    if (!target.users.contains(asker)) {
      throw std::runtime_error("user " + to_string(asker) +
                               " neither started this server nor runs it; do this as root");
    }
    checkBorrowedRights(change, target.original, asker, askersRights);
  }
  const Rights& rights = target.rights;
  checkBounds(change, {rights.maxCores, rights.maxCores, rights.bestPriority},
              target.allocation.empty()
                  ? "the arbiter's configuration allows user " + to_string(target.starter)
                  : "the allocation '" + target.allocation + "' allows",
              "raise max_cores there", "lower best_priority there");

  const ServerSettings& old = target.settings;
  const ServerSettings settings{change.minCores.value_or(old.minCores),
                                change.maxCores.value_or(old.maxCores),
                                change.priority.value_or(old.priority),
                                change.mode.value_or(old.mode), change.isOn.value_or(old.isOn)};
  if ((change.minCores || change.maxCores) && settings.minCores > settings.maxCores) {
    throw std::runtime_error("--min_cores=" + to_string(settings.minCores) +
                             " would be above --max_cores=" + to_string(settings.maxCores) +
                             "; lower the one or raise the other");
  }
  return settings;
}

}  // namespace weft::arbiter
