#include "daemon/serve/connection_limits.h"

#include <stdexcept>

namespace weft::arbiter {
namespace {

// docs/arbiter.md states these limits, and says which of them hold for root. Those of 128 allow for
// the 64 workers of a server and their successors.
constexpr int kMostSilentPerUser = 64;
constexpr int kMostSilentPerServer = 128;
constexpr int kMostApps = 256;
static_assert(kMostApps < ProtectionTable::kMostSharedThreads);
constexpr int kMostAppsPerAccount = 128;
constexpr int kMostConnections = 2048;

}  // namespace

// Silence has no time limit, because `weft run` connects long before its program speaks. Instead a
// user's oldest silent connection makes way for the newest, which keeps the door open in a flood.
// Root's processes are counted apart: a keeper connects for a server that has dropped its
// privileges, and nothing shows for whom until the first message comes.
Connection* findSurplusSilent(const Connections& all, const Connection& added) {
  const bool isRoot = added.account() == kRootAccount;
  Connection* oldest = nullptr;
  int silent = 0;
  for (const auto& [token, connection] : all) {
    if (connection->account() != added.account() || !connection->silent()) continue;
    if (isRoot && connection->peer.pid != added.peer.pid) continue;
    if (silent++ == 0) oldest = connection.get();
  }
  const int most = isRoot || added.isOfAnAllocation() ? kMostSilentPerServer : kMostSilentPerUser;
  return silent > most ? oldest : nullptr;
}

// Allocations are bound by their own limits alone, so that some of them cannot shut the rest out.
void requireRoomForConnection(const Connections& all, const Connection& added) {
  if (added.account() == kRootAccount || added.isOfAnAllocation()) return;
  const auto counts = [](const auto& entry) { return !entry.second->isOfAnAllocation(); };
  if (std::ranges::count_if(all, counts) > kMostConnections) {
    throw std::runtime_error("too many connections; try later");
  }
}

// When all places are taken, the allocation with the most gives up its newest to anybody who would
// still have no more than it has left.
Connection* findSurplusApplication(const Connections& all, const Connection& added) {
  std::map<Account, int> counts;
  int apps = 0;
  Connection* surplus = nullptr;
  for (const auto& [token, connection] : all) {
    if (connection->silent()) continue;
    ++apps;
    const int count = ++counts[connection->payer];
    if (connection->isOfAnAllocation() && (surplus == nullptr || count >= counts[surplus->payer])) {
      surplus = connection.get();
    }
  }
  const int own = counts[added.payer];
  if (added.payer == kRootAccount || own < kMostAppsPerAccount) {
    if (apps < kMostApps) return nullptr;
    if (surplus != nullptr && counts[surplus->payer] > own + 1) return surplus;
  }
  throw std::runtime_error("too many applications (at most " + std::to_string(kMostApps) +
                           ", and " + std::to_string(kMostAppsPerAccount) +
                           (added.isOfAnAllocation() ? " an allocation" : " a user") +
                           "); stop one");
}

}  // namespace weft::arbiter
