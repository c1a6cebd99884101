// weft top: the status, kept up to date.

#include <gflags/gflags.h>

#include <cstdio>
#include <ctime>
#include <limits>

#include "reading.h"
#include "socket_choice.h"
#include "subcommands.h"
#include "support/error.h"
#include "support/interruption.h"
#include "view/screen.h"
#include "view/status_view.h"

DEFINE_double(interval, 1, "seconds between updates, from 0.1 (default: 1)");
DEFINE_int32(count, 0, "print this many updates as plain text, and exit");

namespace weft::cli {
namespace {

using namespace std::chrono_literals;
using support::Clock;

Clock::duration interval() {
  return std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(FLAGS_interval));
}

std::string timeOfDay() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  char text[16] = {};
  std::strftime(text, sizeof text, "%T", ::localtime_r(&now, &local));
  return text;
}

Lines view(const Reading& reading, std::size_t width) {
  Lines lines;
  if (reading.status) {
    lines = viewStatus(*reading.status, width);
  } else {
    addWrapped(lines, {"Waiting: " + reading.error, Line::Tone::kAlert}, width);
  }
  return lines;
}

void showLive(Screen& screen, const std::string& socket) {
  // A signal that comes just before a wait is noticed after this long.
  constexpr Clock::duration kLongestWait = 250ms;
  for (;;) {
    const Reading reading = takeReading(socket);
    const auto due = Clock::now() + interval();
    auto event = Screen::Event::kRedraw;
    do {
      if (event == Screen::Event::kRedraw) screen.show(view(reading, screen.width()));
      const auto left = std::clamp<Clock::duration>(due - Clock::now(), 0s, kLongestWait);
      support::throwIfInterrupted();
      event = screen.wait(std::chrono::ceil<std::chrono::milliseconds>(left));
      support::throwIfInterrupted();
      if (event == Screen::Event::kQuit) return;
    } while (Clock::now() < due);
  }
}

// Returns whether the arbiter answered the last time.
bool printUpdates(const std::string& socket) {
  for (std::int64_t printed = 1;; ++printed, support::sleepFor(interval())) {
    const Reading reading = takeReading(socket);
    std::printf("--- %s\n%s\n", timeOfDay().c_str(), join(view(reading, outputWidth())).c_str());
    if (std::fflush(stdout) != 0) support::throwErrno("cannot write to standard output");
    if (printed == FLAGS_count) return reading.status.has_value();
  }
}

int run(const Arguments& /*operands*/) {
  requireRange("interval", FLAGS_interval, 0.1, 3600);
  if (isGiven("count")) requireRange("count", FLAGS_count, 1, std::numeric_limits<int>::max());
  const auto socket = chosenArbiter();
  bool answered = true;
  support::runInterruptibly([&] {
    if (const auto screen = FLAGS_count == 0 ? Screen::open() : nullptr) {
      showLive(*screen, socket);
    } else {
      answered = printUpdates(socket);
    }
  });
  return answered ? 0 : 1;
}

}  // namespace

Command topCommand() {
  return {.name = "top",
          .summary = "Watch the cores and the applications live",
          .flags = {"socket", "interval", "count"},
          .run = run};
}

}  // namespace weft::cli
