#include "daemon/isolate/protection_table.h"

#include <unistd.h>

namespace weft::arbiter {

bool ProtectedThread::raise() {
  if (priority == kUntouched) return true;
  raised = raiseThread(tid, priority);
  return raised;
}

void ProtectedThread::lower() {
  if (priority == kUntouched) return;
  // A thread that calls exec keeps its policy, but takes the number of its process.
  if (!lowerThread(tid, priority, earlier)) lowerThread(pid, priority, earlier);
  raised = false;
}

void ProtectionTable::lowerAll() {
  // The daemon lowers itself last, or a thread that is still raised could keep it from finishing.
  const pid_t self = ::getpid();
  ProtectedThread* own = nullptr;
  for (const auto entries : {usedHolders(), usedShared()}) {
    for (ProtectedThread& entry : entries) {
      if (entry.state == ProtectedThread::State::kFree) continue;
      if (entry.tid == self) {
        own = &entry;
      } else {
        entry.lower();
      }
    }
  }
  if (own != nullptr) own->lower();
}

}  // namespace weft::arbiter
