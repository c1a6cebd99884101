// weft status: who holds which core.

#include <gflags/gflags.h>

#include <cstdio>

#include "socket_choice.h"
#include "subcommands.h"
#include "view/status_json.h"
#include "view/status_view.h"

DEFINE_bool(json, false, "print one line of JSON");

namespace weft::cli {
namespace {

int run(const Arguments& /*operands*/) {
  const auto status = arbiter::queryStatus(chosenArbiter());
  const auto text =
      FLAGS_json ? formatStatusAsJson(status) : join(viewStatus(status, outputWidth()));
  std::fputs(text.c_str(), stdout);
  return 0;
}

}  // namespace

Command statusCommand() {
  return {.name = "status",
          .summary = "Show who holds which cores, and why a request is unmet",
          .flags = {"socket", "json"},
          .run = run};
}

}  // namespace weft::cli
