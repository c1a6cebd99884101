// weft metrics: serves the arbiter's status to Prometheus.

#include <arpa/inet.h>
#include <gflags/gflags.h>
#include <prometheus/exposer.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "metrics/families.h"
#include "metrics/privileges.h"
#include "reading.h"
#include "socket_choice.h"
#include "subcommands.h"
#include "support/text.h"

DEFINE_string(address, "127.0.0.1:19470",
              "IP address and port to serve on (default: 127.0.0.1:19470)");
DEFINE_string(user, "nobody", "who to become when started as root (default: nobody)");

namespace weft::cli {
namespace {

using Clock = std::chrono::steady_clock;

// Asks the arbiter for its status when the metrics are scraped, and at no other time. The command
// owns it, and the HTTP server's threads call it.
class Collector final : public prometheus::Collectable {
 public:
  explicit Collector(std::string socket) : socket_(std::move(socket)) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    // So that no flood of scrapes reaches the arbiter.
    constexpr std::chrono::milliseconds kShelfLife(100);
    const std::lock_guard lock(mutex_);
    if (Clock::now() >= expiry_) {
      Reading reading = takeReading(socket_);
      if (reading.error != last_.error) {
        std::fprintf(stderr, "weft: %s\n",
                     reading.status ? "the arbiter answers again" : reading.error.c_str());
      }
      last_ = std::move(reading);
      expiry_ = Clock::now() + kShelfLife;
    }
    return metricsOf(last_.status, totals_);
  }

 private:
  const std::string socket_;
  mutable std::mutex mutex_;
  mutable Reading last_;
  mutable Clock::time_point expiry_;
  mutable UnitTotals totals_;
};

// The part of --address before the port. The server would read other text as further options.
std::string checkedHost() {
  const std::size_t colon = FLAGS_address.rfind(':');
  std::string host = FLAGS_address.substr(0, colon);
  const bool v6 = host.starts_with('[') && host.ends_with(']');
  in6_addr parsed{};
  if (colon == std::string::npos ||
      !support::parseNumber<std::uint16_t>(FLAGS_address.substr(colon + 1)) ||
      ::inet_pton(v6 ? AF_INET6 : AF_INET, (v6 ? host.substr(1, host.size() - 2) : host).c_str(),
                  &parsed) != 1) {
    throw UsageError("bad value '" + support::printable(FLAGS_address) +
                     "' for --address; write an IP address and a port, as in 127.0.0.1:19470 or "
                     "[::1]:19470");
  }
  return host;
}

std::unique_ptr<prometheus::Exposer> listen() {
  try {
    return std::make_unique<prometheus::Exposer>(std::vector<std::string>{
        "listening_ports", FLAGS_address, "num_threads", "8", "request_timeout_ms", "3000"});
  } catch (const std::exception&) {
    throw std::runtime_error("cannot listen on " + FLAGS_address +
                             "; give an --address of this machine, with a free port above 1023");
  }
}

int run(const Arguments& /*operands*/) {
  const std::string host = checkedHost();
  const auto collector = std::make_shared<Collector>(chosenArbiter());
  if (::getuid() == 0 || ::geteuid() == 0) {
    becomeUser(FLAGS_user);
  } else if (isGiven("user")) {
    throw UsageError("only root can become another user; leave out --user");
  }

  // Before the server's threads start, so that they inherit it.
  sigset_t stops;
  ::sigemptyset(&stops);
  for (const int number : {SIGINT, SIGTERM}) ::sigaddset(&stops, number);
  ::pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  const auto server = listen();
  server->RegisterCollectable(collector);
  std::fprintf(stderr, "weft: serving http://%s:%d/metrics as user %u\n", host.c_str(),
               server->GetListeningPorts().at(0), ::geteuid());
  // Says at once if the arbiter is out of reach.
  collector->Collect();
  int received = 0;
  ::sigwait(&stops, &received);
  // There is nothing to save, and the server would take 2 s to stop its threads.
  std::_Exit(0);
}

}  // namespace

Command metricsCommand() {
  return {.name = "metrics",
          .summary = "Serve the status to Prometheus",
          .flags = {"socket", "address", "user"},
          .run = run};
}

}  // namespace weft::cli
