// weft status: who holds which core.

#include <gflags/gflags.h>

#include <cstdio>

#include "socket_choice.h"
#include "status_format.h"
#include "subcommands.h"

DEFINE_bool(json, false, "print one line of JSON");

namespace weft::cli {
namespace {

int run(const Arguments& /*operands*/) {
  const auto socket = chosenSocket();
  if (socket == kNoSocket) {
    throw UsageError("the socket is 'none', and only an arbiter has a status; give --socket=PATH");
  }
  const auto format = FLAGS_json ? formatStatusAsJson : formatStatus;
  std::fputs(format(arbiter::queryStatus(socket)).c_str(), stdout);
  return 0;
}

}  // namespace

Command statusCommand() {
  return {.name = "status",
          .summary = "Show which application holds which cores",
          .flags = {"socket", "json"},
          .run = run};
}

}  // namespace weft::cli
