#include "sched/core_table.h"

namespace weft::detail {

void CoreTable::setRole(Dispatcher& core, CoreRole role) {
  const CoreRole before = core.exchangeRole(role);
  if (before == role) return;
  servingCores_.fetch_add((role == CoreRole::kServing ? 1 : 0) -
                          (before == CoreRole::kServing ? 1 : 0));
  // That brings the core to its maintenance, which begins with a look at the role.
  if (role == CoreRole::kIdled) core.requestMigration();
  // Only a core that stops serving leaves work to the other granted ones.
  if (before == CoreRole::kServing) return interruptSleepers();
  core.owner().interruptSleep();
  shared().owner().interruptSleep();
}

void CoreTable::interruptSleepers() const {
  for (const Dispatcher* core : dispatchers_) {
    if (core->isShared() || core->role() != CoreRole::kAbsent) core->owner().interruptSleep();
  }
}

}  // namespace weft::detail
