#include "daemon/os/log.h"

#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "daemon/decide/budget.h"

namespace weft::arbiter {
namespace {

bool writesToJournal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat file {};
  return stream != nullptr && ::fstat(STDERR_FILENO, &file) == 0 &&
         stream == std::to_string(file.st_dev) + ":" + std::to_string(file.st_ino);
}

void writeLine(const char* level, std::string_view line) {
  static const bool journal = writesToJournal();
  const std::string text = std::string(journal ? level : "weft-arbiter: ").append(line) + '\n';
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, text.data(), text.size());
}

void writeLimited(const char* level, std::string_view line) {
  constexpr std::chrono::milliseconds kCostOfALine(100);
  static Budget budget(200 * kCostOfALine);
  static std::uint64_t dropped = 0;
  const TimePoint now = Clock::now();
  if (now < budget.readyAt()) {
    ++dropped;
    return;
  }
  budget.spend(kCostOfALine, now);
  if (dropped > 0) writeLine(SD_WARNING, "left out " + std::to_string(dropped) + " log lines");
  dropped = 0;
  writeLine(level, line);
}

}  // namespace

void logError(std::string_view line) { writeLine(SD_ERR, line); }
void logWarning(std::string_view line) { writeLimited(SD_WARNING, line); }
void logInfo(std::string_view line) { writeLimited(SD_INFO, line); }

}  // namespace weft::arbiter
