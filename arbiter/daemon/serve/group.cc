#include "daemon/serve/group.h"

#include <algorithm>
#include <limits>

#include "daemon/decide/change_rules.h"
#include "daemon/decide/minimum.h"

namespace weft::arbiter {
namespace {

// If the revision wrapped round, the next arbiter would take older settings for newer ones.
std::uint32_t revisionAfter(std::uint32_t revision) {
  return revision < std::numeric_limits<std::uint32_t>::max() ? revision + 1 : revision;
}

}  // namespace

Group::Group(std::uint64_t number, Credentials starter, const History& history,
             const Config& config, const Broker& broker)
    : number_(number),
      starter_(std::move(starter)),
      config_(config),
      broker_(broker),
      history_(history) {}

int Group::links() const {
  return static_cast<int>(std::ranges::count_if(
      members_, [](const Member* member) { return member->link != nullptr; }));
}

void Group::add(Member& member) {
  if (members_.empty()) founder_ = member.number;
  members_.push_back(&member);
  member.group = this;
}

void Group::remove(Member& member) {
  std::erase(members_, &member);
  member.group = nullptr;
  member.minCores = 0;
}

bool Group::inherit(const ServerGroup& reported) {
  if (reported.revision <= current().revision) return false;
  if (history_.isSetHere) {
    // A change under this arbiter is the newer one, and must look so to the next arbiter too.
    history_.current.revision = revisionAfter(reported.revision);
    return false;
  }
  history_.current = reported;
  return true;
}

void Group::change(const SettingsChange& change, const Credentials& asker) {
  ChangeTarget target{.settings = current().settings,
                      .original = history_.original,
                      .starter = starter_.uid,
                      .rights = config_.limitsOf(members_.back()->credentials)};
  if (starter_.allocation) target.allocation = starter_.allocation->name;
  for (const Member* member : members_) target.users.insert(member->user);
  const ServerSettings settings = applyChange(change, target, asker.uid, config_.rightsOf(asker));
  history_.isSetHere = true;
  if (settings == current().settings) return;
  history_.current.settings = settings;
  history_.current.revision = revisionAfter(current().revision);
  update();
}

int Group::allowedCores(const Member& member) const {
  if (member.isThrottled) return 0;
  return std::min(config_.limitsOf(member.credentials).maxCores, broker_.grantableCores());
}

void Group::update() {
  const ServerSettings& settings = current().settings;
  std::vector<Part> parts;
  int allowed = 0;
  for (const Member* member : members_) {
    const int most = member->link ? allowedCores(*member) : 0;
    allowed = std::max(allowed, most);
    parts.push_back({.workers = std::min(member->report.workers, most), .cores = member->minCores});
  }
  spreadMinimum(std::min({settings.minCores, settings.maxCores, allowed}), parts);

  for (auto part = parts.begin(); Member * member : members_) {
    member->minCores = (part++)->cores;
    if (member->app != nullptr)
      member->app->setGroup(number_, settings.isOn ? settings.maxCores : 0);
    if (!member->link) continue;
    member->link->order({.group = current(),
                         .minCores = member->minCores,
                         .allowedCores = allowedCores(*member),
                         .isRegistered = member->app != nullptr});
  }
}

bool Group::isLauncher(const Member& member) const {
  return member.isIdle() && std::ranges::any_of(members_, [&](const Member* other) {
           return other->link &&
                  (member.number == founder_ || other->parent == member.process.pid());
         });
}

}  // namespace weft::arbiter
