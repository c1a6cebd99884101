// weft-arbiter: the daemon that hands out cores.
#include <gflags/gflags.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <stdexcept>

#include "daemon/os/log.h"
#include "daemon/service.h"
#include "support/text.h"
#include "weft/arbiter/client.h"

DEFINE_bool(machine, false, "govern every process on this machine");
DEFINE_string(scope, "", "govern only clients, in a new cpuset of this name");
DEFINE_string(socket, weft::arbiter::kDefaultSocket,
              "where to listen (default: /run/weft/arbiter.sock)");
DEFINE_string(allocations, "", "give containers cores through the allocations in this folder");
DEFINE_string(config, "", "the configuration; with --machine, /etc/weft/arbiter.toml if it exists");
DEFINE_bool(check_config, false, "print the configuration as it was understood, and exit");
DEFINE_bool(restore, false, "undo the changes of an arbiter that was killed, and exit");
DECLARE_bool(help);

namespace weft::arbiter {
namespace {

constexpr const char* kUsage =
    "usage: weft-arbiter (--machine | --scope=NAME) [--socket=PATH] [--config=FILE] "
    "[--allocations=DIR]";

void printHelp() {
  std::printf("%s\n\nHands dedicated cores to applications, through cpusets.\n\n", kUsage);
  for (const std::string flag : {"machine", "scope=NAME", "socket=PATH", "config=FILE",
                                 "allocations=DIR", "check_config", "restore"}) {
    const std::string name = flag.substr(0, flag.find('='));
    std::printf("  --%-15s  %s\n", flag.c_str(),
                gflags::GetCommandLineFlagInfoOrDie(name.c_str()).description.c_str());
  }
}

void checkScope(const std::string& name) {
  constexpr std::size_t kLongest = 64;
  const auto allowed = [](unsigned char c) { return std::isalnum(c) || c == '-' || c == '_'; };
  if (name.size() > kLongest || !std::all_of(name.begin(), name.end(), allowed)) {
    throw std::runtime_error("cannot use '" + support::printable(name) +
                             "' as a scope; use up to 64 letters, digits, '-' and '_'");
  }
}

int run(int argc, char** argv) {
  if (argc > 1) {
    throw std::runtime_error("unexpected argument '" + support::printable(argv[1]) + "'; " +
                             kUsage);
  }
  ServiceOptions options{FLAGS_scope, FLAGS_socket, FLAGS_allocations, FLAGS_config};
  if (options.configFile.empty() && options.scope.empty()) {
    options.configFile = "/etc/weft/arbiter.toml";
    options.configIsOptional = true;
  }
  if (FLAGS_check_config) {
    std::fputs(formatConfig(readConfig(options)).c_str(), stdout);
    return 0;
  }

  if (FLAGS_machine == !FLAGS_scope.empty()) {
    throw std::runtime_error(
        "say what to govern, with either --machine (every process) or --scope=NAME (only clients)");
  }
  checkScope(options.scope);
  if (::geteuid() != 0) throw std::runtime_error("only root can manage cpusets; run as root");
  ::umask(022);
  return (FLAGS_restore ? restoreOnly(options) : runService(options)) ? 0 : 1;
}

}  // namespace
}  // namespace weft::arbiter

int main(int argc, char** argv) {
  gflags::SetUsageMessage(weft::arbiter::kUsage);
  gflags::SetVersionString(WEFT_VERSION);
  gflags::ParseCommandLineNonHelpFlags(&argc, &argv, /*remove_flags=*/true);
  if (FLAGS_help) {
    weft::arbiter::printHelp();
    return 0;
  }
  gflags::HandleCommandLineHelpFlags();
  try {
    return weft::arbiter::run(argc, argv);
  } catch (const std::exception& error) {
    weft::arbiter::logError(error.what());
    return 1;
  }
}
