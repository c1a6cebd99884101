#include "daemon/decide/allocator.h"

#include "daemon/decide/allocation/worksheet.h"

namespace weft::arbiter {

Allocator::Allocator(const Topology& topology, const support::CpuList& grantable)
    : sheet_(std::make_unique<allocation::Worksheet>(topology, grantable)) {}
Allocator::Allocator(Allocator&&) noexcept = default;
Allocator& Allocator::operator=(Allocator&&) noexcept = default;
Allocator::~Allocator() = default;

void Allocator::allocate(std::span<const Demand> demands, Allocation& allocation) {
  allocation.resize(sheet_->idLimit);
  sheet_->reset(demands, allocation);
  count(*sheet_);
  place(*sheet_);
  honourNodePreferences(*sheet_, demands);
  allocation.assign(sheet_->idLimit, Assignment{});
  for (const auto& unit : sheet_->units) allocation[unit.id] = {unit.owner, unit.idle};
}

}  // namespace weft::arbiter
