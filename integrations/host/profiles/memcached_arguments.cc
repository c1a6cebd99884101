#include "host/profiles/memcached_arguments.h"

#include <getopt.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <utility>

namespace weft::memcached {
namespace {

// memcached's defaults.
constexpr int kStockWorkers = 4;
constexpr long kStockConnections = 1024;

// -c also limits the clients, so raising it by too much would let more of them in. This count
// includes some descriptors that the runtime opens only for a moment.
constexpr long kRuntimeDescriptors = 12;

// The options in memcached's manual. All of them must be known, since any that takes a value can
// take one that looks like an option, and any name can make an abbreviation ambiguous.
constexpr const char* kShortOptions = "ACFLMSVWXZdhikrvB:D:I:N:P:R:U:Y:a:b:c:e:f:l:m:n:o:p:s:t:u:";
constexpr auto kLongOptions = std::to_array<option>({
    {"auth-file", required_argument, nullptr, 'Y'},
    {"conn-limit", required_argument, nullptr, 'c'},
    {"daemon", no_argument, nullptr, 'd'},
    {"disable-cas", no_argument, nullptr, 'C'},
    {"disable-dumping", no_argument, nullptr, 'X'},
    {"disable-evictions", no_argument, nullptr, 'M'},
    {"disable-flush-all", no_argument, nullptr, 'F'},
    {"disable-watch", no_argument, nullptr, 'W'},
    {"enable-coredumps", no_argument, nullptr, 'r'},
    {"enable-largepages", no_argument, nullptr, 'L'},
    {"enable-sasl", no_argument, nullptr, 'S'},
    {"enable-shutdown", no_argument, nullptr, 'A'},
    {"enable-ssl", no_argument, nullptr, 'Z'},
    {"extended", required_argument, nullptr, 'o'},
    {"help", no_argument, nullptr, 'h'},
    {"license", no_argument, nullptr, 'i'},
    {"listen", required_argument, nullptr, 'l'},
    {"listen-backlog", required_argument, nullptr, 'b'},
    {"lock-memory", no_argument, nullptr, 'k'},
    {"max-item-size", required_argument, nullptr, 'I'},
    {"max-reqs-per-event", required_argument, nullptr, 'R'},
    {"memory-file", required_argument, nullptr, 'e'},
    {"memory-limit", required_argument, nullptr, 'm'},
    {"napi-ids", required_argument, nullptr, 'N'},
    {"pidfile", required_argument, nullptr, 'P'},
    {"port", required_argument, nullptr, 'p'},
    {"protocol", required_argument, nullptr, 'B'},
    {"slab-growth-factor", required_argument, nullptr, 'f'},
    {"slab-min-size", required_argument, nullptr, 'n'},
    {"threads", required_argument, nullptr, 't'},
    {"udp-port", required_argument, nullptr, 'U'},
    {"unix-mask", required_argument, nullptr, 'a'},
    {"unix-socket", required_argument, nullptr, 's'},
    {"user", required_argument, nullptr, 'u'},
    {"verbose", optional_argument, nullptr, 'v'},
    {"version", no_argument, nullptr, 'V'},
    {},
});

// One option on a command line. Its value is the end of the word at index `word`.
struct Option {
  int letter = 0;
  std::string value;
  std::size_t word = 0;
};

// The options in their order, or nothing if one of them is unknown or lacks its value.
std::optional<std::vector<Option>> parse(std::vector<std::string> words) {
  std::string name = "memcached";
  std::vector<char*> argv{name.data()};
  for (std::string& word : words) argv.push_back(word.data());
  const int argc = static_cast<int>(argv.size());
  argv.push_back(nullptr);

  std::vector<Option> options;
  const int printsErrors = std::exchange(::opterr, 0);
  // Zero makes getopt_long() start afresh.
  ::optind = 0;
  int letter = 0;
  while ((letter = ::getopt_long(argc, argv.data(), kShortOptions, kLongOptions.data(), nullptr)) !=
             -1 &&
         letter != '?') {
    Option& found = options.emplace_back(Option{.letter = letter});
    if (::optarg == nullptr) continue;
    found.value = ::optarg;
    // Only words before this one have been reordered so far.
    found.word = static_cast<std::size_t>(::optind) - 2;
  }
  ::optind = 0;
  ::optarg = nullptr;
  ::opterr = printsErrors;
  if (letter == '?') return std::nullopt;
  return options;
}

// The number that memcached makes of a value. It skips leading space and ignores what follows.
int numberOf(const Option& given) {
  return static_cast<int>(std::strtol(given.value.c_str(), nullptr, 10));
}

// The last of a repeated option counts.
const Option* lastOf(const std::vector<Option>& options, char letter) {
  const auto found = std::find_if(options.rbegin(), options.rend(),
                                  [&](const Option& given) { return given.letter == letter; });
  return found != options.rend() ? &*found : nullptr;
}

// More workers need a larger hash table, divide the buffer memory among them, each have a log
// buffer, and each load the proxy's configuration.
bool extendedOptionDependsOnWorkerCount(const Option& given) {
  if (given.letter != 'o') return false;
  const std::string list = "," + given.value;
  return std::ranges::any_of(
      std::array{",hashpower=", ",read_buf_mem_limit=", ",worker_logbuf_size=", ",proxy_config="},
      [&](const char* name) { return list.find(name) != std::string::npos; });
}

bool dependsOnWorkerCount(const std::vector<Option>& options) {
  // Every worker wakes for every datagram.
  const Option* udpPort = lastOf(options, 'U');
  if (udpPort != nullptr && numberOf(*udpPort) != 0) return true;
  // -N has one worker for each receive queue, and -k locks every worker's whole stack into memory.
  return lastOf(options, 't') != nullptr || lastOf(options, 'N') != nullptr ||
         lastOf(options, 'k') != nullptr ||
         std::ranges::any_of(options, extendedOptionDependsOnWorkerCount);
}

bool isPrime(int number) {
  for (int divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return true;
}

}  // namespace

bool isMemcached(std::string_view program) {
  const auto name = program.substr(program.rfind('/') + 1);
  return name == "memcached" || name == "memcached-debug";
}

int workersFor(int cores) {
  // Each worker added makes batches of events smaller, and one core has nothing to balance.
  constexpr int kPerFurtherCore = 16;
  // memcached advises against more than 64.
  constexpr int kAmple = 61;
  // With many more, it would refuse to start at its default -c.
  constexpr int kMost = 127;
  int workers = std::max(
      {kStockWorkers, std::min(kPerFurtherCore * (cores - 1), kAmple), std::min(2 * cores, kMost)});
  while (!isPrime(workers)) ++workers;
  return workers;
}

int descriptorsPerWorker(std::string_view constants) {
  // A worker has three for libevent and one for notifications. Later versions have a second one for
  // notifications, and a version that cannot be told is taken to be one of those.
  constexpr std::array kFirstWithFive{1, 6, 22};
  // This is how the reply to the command `version` begins.
  constexpr std::string_view kReply = "VERSION 1.";
  const auto at = constants.find(kReply);
  if (at == std::string_view::npos) return 5;
  std::array version{1, 0, 0};
  const char* end = constants.data() + constants.size();
  const char* dot = std::from_chars(constants.data() + at + kReply.size(), end, version[1]).ptr;
  if (dot == end || *dot != '.') return 5;
  std::from_chars(dot + 1, end, version[2]);
  return version < kFirstWithFive ? 4 : 5;
}

Adaptation adapt(const std::vector<std::string>& arguments, const Circumstances& circumstances) {
  const auto options = parse(arguments);
  if (!options) return {arguments};
  const Option* given = lastOf(*options, 'c');
  const long connections = given != nullptr ? numberOf(*given) : kStockConnections;
  const long room = circumstances.mostDescriptors - connections;
  if (connections <= 0 || room < 0) return {arguments};

  const int workers = workersFor(circumstances.cores);
  const long forWorkers = long{circumstances.descriptorsPerWorker} * (workers - kStockWorkers);
  // memcached's own estimate of what workers need can be higher, and it checks -c against that.
  const bool addsWorkers = circumstances.mayAddWorkers && !dependsOnWorkerCount(*options) &&
                           connections >= 2L * workers && kRuntimeDescriptors + forWorkers <= room;

  Adaptation result{.arguments = arguments,
                    .descriptors = connections + std::min(room, kRuntimeDescriptors +
                                                                    (addsWorkers ? forWorkers : 0)),
                    .keepsDefaultLimit = given == nullptr,
                    .addedWorkers = addsWorkers ? workers - kStockWorkers : 0};
  auto& words = result.arguments;
  if (given != nullptr) {
    std::string& word = words[given->word];
    word.resize(word.size() - given->value.size());
    word += std::to_string(result.descriptors);
  }
  if (addsWorkers) words.insert(words.begin(), "-t" + std::to_string(workers));
  return result;
}

}  // namespace weft::memcached
