#include "daemon/decide/naming.h"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "support/text.h"

namespace weft::arbiter {
namespace {

using support::printable;
using Choice = std::vector<const Candidate*>;

// The first candidate of each group that passes `test`.
template <typename Test>
Choice onePerGroup(std::span<const Candidate> candidates, Test test) {
  Choice choice;
  for (const Candidate& candidate : candidates) {
    if (test(candidate) && std::ranges::count(choice, candidate.group, &Candidate::group) == 0) {
      choice.push_back(&candidate);
    }
  }
  return choice;
}

// As in "shop/cache-0", or empty.
std::string podOf(const Candidate& one) {
  const PodLabels& labels = one.labels;
  return labels.podNamespace.empty() || labels.pod.empty() ? labels.pod
                                                           : labels.podNamespace + "/" + labels.pod;
}

bool isInPod(const Candidate& one, const std::string& pod) {
  return !one.labels.pod.empty() && (pod == one.labels.pod || pod == podOf(one) ||
                                     pod == podOf(one) + "/" + one.labels.container);
}

std::string listOf(const Choice& choice) {
  constexpr std::size_t kMostListed = 8;
  std::string list;
  for (const Candidate* one : std::span(choice).first(std::min(choice.size(), kMostListed))) {
    list.append(list.empty() ? "" : ", ").append(one->name);
    list.append(" (pid ").append(std::to_string(one->pid));
    const std::string place = one->labels.pod.empty() ? one->unit : podOf(*one);
    list.append(place.empty() ? "" : ", ").append(place).append(")");
  }
  if (choice.size() <= kMostListed) return list;
  return list + " and " + std::to_string(choice.size() - kMostListed) + " more";
}

}  // namespace

const Candidate& findNamed(const std::string& app, std::span<const Candidate> candidates) {
  // The kernel keeps only this much of a process's name.
  constexpr std::size_t kLongestName = 15;
  const std::string whole = printable(app);
  const std::string name = printable(app.substr(0, kLongestName));
  const std::string service = whole + ".service";
  const auto pid = support::parseNumber<pid_t>(app);
  Choice named = onePerGroup(
      candidates, [&](const Candidate& one) { return pid ? one.pid == *pid : one.unit == whole; });
  if (named.empty() && !pid) {
    named = onePerGroup(candidates, [&](const Candidate& one) {
      return one.unit == service || one.name == name || isInPod(one, whole);
    });
  }
  if (named.size() == 1) return *named.front();
  if (!named.empty()) {
    throw std::runtime_error("'" + whole +
                             "' names several applications; give the pid of one: " + listOf(named));
  }
  const Choice all = onePerGroup(candidates, [](const Candidate&) { return true; });
  throw std::runtime_error(
      "no application has the pid, unit or name '" + whole + "'; " +
      (all.empty() ? "start one with weft run" : "choose from " + listOf(all)));
}

}  // namespace weft::arbiter
