#include "daemon/isolate/interrupts.h"

#include <cerrno>

#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

std::string affinityFile(int irq) {
  return "/proc/irq/" + std::to_string(irq) + "/smp_affinity_list";
}

}  // namespace

void steerInterrupts(const CpuList& unmanaged, const CpuList& managed, Journal& journal) {
  auto& saved = journal.state().interrupts;
  std::map<int, std::string> changes;
  std::vector<int> freed;
  for (const int irq : numberedEntries("/proc/irq")) {
    const std::string current(support::trim(support::readFile(affinityFile(irq)).value_or("")));
    const std::string original = saved.contains(irq) ? saved[irq] : current;
    const CpuList allowed = support::parseCpuList(original).value_or(CpuList{});
    if (!common(allowed, managed).empty()) {
      saved[irq] = original;
      changes[irq] = support::formatCpuList(confine(allowed, unmanaged));
    } else if (saved.contains(irq)) {
      changes[irq] = original;
      freed.push_back(irq);
    }
  }
  if (changes.empty()) return;
  journal.save();
  for (const auto& [irq, cpus] : changes) {
    if (!support::writeFile(affinityFile(irq), cpus) && errno == EROFS) {
      support::throwErrno("cannot steer interrupts through /proc/irq");
    }
  }
  for (const int irq : freed) saved.erase(irq);
  if (!freed.empty()) journal.trySave();
}

void restoreInterrupts(SavedState& state) {
  for (const auto& [irq, cpus] : state.interrupts) support::writeFile(affinityFile(irq), cpus);
  state.interrupts.clear();
}

}  // namespace weft::arbiter
