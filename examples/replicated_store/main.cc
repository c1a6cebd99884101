// Reads the command line, opens the sockets and starts the runtime. See README.md.

#include <sys/resource.h>

#include <charconv>
#include <cstdio>
#include <stdexcept>

#include "server.h"
#include "sockets.h"

namespace store {
namespace {

constexpr std::size_t kBackups = 3;
constexpr const char* kUsage =
    "usage: replicated_store backup ADDRESS | primary ADDRESS BACKUP BACKUP BACKUP "
    "[--timeout_ms=N] [--max_megabytes=N] [--max_clients=N]";

// The command line.
struct Options {
  std::string address;
  // None if this is itself a backup.
  std::vector<std::string> backups;
  Limits limits;
  int mostClients = 1024;
};

int numberIn(std::string_view option) {
  const std::string_view digits = option.substr(option.find('=') + 1);
  int number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error == std::errc() && end == digits.end() && number > 0) return number;
  throw std::invalid_argument(std::string(option) + " needs a whole number from 1 to 2147483647");
}

Options parseOptions(std::span<char*> arguments) {
  Options options;
  std::vector<std::string> words;
  for (const std::string_view argument : arguments) {
    if (argument.starts_with("--timeout_ms=")) {
      options.limits.timeout = std::chrono::milliseconds(numberIn(argument));
    } else if (argument.starts_with("--max_megabytes=")) {
      options.limits.tableBytes = static_cast<std::size_t>(numberIn(argument)) << 20;
    } else if (argument.starts_with("--max_clients=")) {
      options.mostClients = numberIn(argument);
    } else {
      words.emplace_back(argument);
    }
  }
  const bool isBackup = words.size() == 2 && words[0] == "backup";
  const bool isPrimary = words.size() == 2 + kBackups && words[0] == "primary";
  if (!isBackup && !isPrimary) throw std::invalid_argument(kUsage);
  options.address = words[1];
  options.backups.assign(words.begin() + 2, words.end());
  return options;
}

weft::Descriptor adopt(int fd) {
  auto [descriptor, error] = weft::Descriptor::adopt(fd);
  if (error) throw std::system_error(error, "cannot use a socket");
  return std::move(descriptor);
}

void run(const Options& options) {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &descriptors);

  weft::Descriptor listener = adopt(listenOn(options.address));
  // The store takes all its input through accept() and read(), so Weft may fetch it early.
  if (const auto error = listener.readAhead()) throw std::system_error(error, "cannot read ahead");
  Primary<WeftThreads>::Links backups;
  for (const auto& address : options.backups) backups.add(address, adopt(claimBackup(address)));

  // The runtime takes its settings, such as WEFT_POLICY, from the environment.
  weft::run([&] {
    std::printf("%d\n", portOf(listener.fd()));
    std::fflush(stdout);
    if (options.backups.empty()) return runBackup(listener, options.mostClients);
    Primary<WeftThreads> primary(std::move(backups), options.limits);
    runPrimary(listener, options.mostClients, primary);
  });
}

}  // namespace
}  // namespace store

int main(int argc, char** argv) try {
  store::run(store::parseOptions(std::span(argv, argc).subspan(1)));
} catch (const std::exception& error) {
  std::fprintf(stderr, "replicated_store: %s\n", error.what());
  return 1;
}
