#include "host/profiles/memcached_arguments.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <utility>

#include "support/text.h"

namespace weft::memcached {
namespace {

// memcached's defaults.
constexpr int kStockWorkers = 4;
constexpr long kStockConnections = 1024;

// -c also limits the clients, so raising it by too much would let more of them in. A worker has
// three descriptors for libevent and one for notifications. The runtime's count includes some that
// it opens only for a moment.
constexpr long kDescriptorsPerWorker = 4;
constexpr long kRuntimeDescriptors = 8;

constexpr std::string_view kLettersWithValue = "aBbcDefIlmNnoPpRstUuY";

struct LongOption {
  std::string_view name;
  // It may be abbreviated to this many characters.
  std::size_t shortest;
  char letter;
};
constexpr std::array<LongOption, 5> kLongOptions{{{"threads", 1, 't'},
                                                  {"conn-limit", 1, 'c'},
                                                  {"udp-port", 2, 'U'},
                                                  {"extended", 2, 'o'},
                                                  {"napi-ids", 1, 'N'}}};

// What parse() finds on a command line.
struct Options {
  // Each short option that has a value, and each of kLongOptions by its letter.
  std::vector<std::pair<char, std::string_view>> values;
  // The index of "--", or else the number of arguments.
  std::size_t end = 0;
  bool lacksValue = false;
};

Options parse(const std::vector<std::string>& arguments) {
  Options options;
  std::size_t& index = options.end;
  const auto add = [&](char letter, std::string_view attached, bool isAttached) {
    if (isAttached) {
      options.values.emplace_back(letter, attached);
    } else if (index + 1 < arguments.size()) {
      options.values.emplace_back(letter, arguments[++index]);
    } else {
      options.lacksValue = true;
    }
  };
  for (; index < arguments.size() && arguments[index] != "--"; ++index) {
    const std::string_view word = arguments[index];
    if (word.starts_with("--")) {
      const auto equals = word.find('=');
      const auto name = word.substr(0, equals).substr(2);
      const auto* known = std::ranges::find_if(kLongOptions, [&](const LongOption& option) {
        return name.size() >= option.shortest && option.name.starts_with(name);
      });
      if (known != kLongOptions.end()) {
        add(known->letter, word.substr(equals + 1), equals != std::string_view::npos);
      }
    } else if (word.starts_with('-')) {
      const auto at = word.find_first_of(kLettersWithValue);
      if (at != std::string_view::npos) add(word[at], word.substr(at + 1), at + 1 < word.size());
    }
  }
  return options;
}

bool dependsOnWorkerCount(char letter, std::string_view value) {
  const auto has = [&](std::string_view part) { return value.find(part) != value.npos; };
  switch (letter) {
    case 't':
    case 'N':  // One worker for each receive queue.
      return true;
    case 'U':  // Every worker wakes for every datagram.
      return value != "0";
    case 'o':
      // More workers need a larger hash table, divide the buffer memory among them, and each load
      // the proxy's configuration.
      return has("hashpower") || has("read_buf_mem_limit") || has("proxy_config");
    default:
      return false;
  }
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

Adaptation adapt(const std::vector<std::string>& arguments, int cores) {
  const Options options = parse(arguments);
  bool picksWorkers = true;
  std::optional<long> given;
  for (const auto& [letter, value] : options.values) {
    picksWorkers = picksWorkers && !dependsOnWorkerCount(letter, value);
    if (letter == 'c') given = support::parseNumber<int>(value).value_or(0);
  }
  const long connections = given.value_or(kStockConnections);
  // memcached's own estimate of what workers need is higher, and it checks -c against that.
  picksWorkers = picksWorkers && connections >= 2 * workersFor(cores);
  const int workers = picksWorkers ? workersFor(cores) : kStockWorkers;
  const long descriptors =
      connections + kRuntimeDescriptors + kDescriptorsPerWorker * (workers - kStockWorkers);
  if (options.lacksValue || connections <= 0 || descriptors > std::numeric_limits<int>::max()) {
    return {arguments};
  }

  // The last of a repeated option counts. So -c goes last, and -t first, where it yields to any
  // spelling that parse() does not know.
  Adaptation result{arguments, descriptors, !given};
  auto& words = result.arguments;
  if (given) {
    words.insert(words.begin() + static_cast<std::ptrdiff_t>(options.end),
                 "-c" + std::to_string(descriptors));
  }
  if (picksWorkers) words.insert(words.begin(), "-t" + std::to_string(workers));
  return result;
}

}  // namespace weft::memcached
