// makePolicy(): from a name to a stock policy.

#include <charconv>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "support/text.h"
#include "weft/policies.h"

namespace weft {
namespace {

using support::parseNumber;

// What comes before and after the first `separator`.
std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  return {text.substr(0, at), at == text.npos ? "" : text.substr(at + 1)};
}

// Takes a decimal number off the front of `text`.
std::optional<double> takeNumber(std::string_view& text) {
  double value = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed);
  if (error != std::errc() || !(value >= 0 && value < 1e9)) return std::nullopt;
  text.remove_prefix(end - text.data());
  return value;
}

std::shared_ptr<CorePolicy> latencyPolicy(std::string_view settings, LatencySource source) {
  if (!settings.starts_with('p')) return nullptr;
  auto [percentileText, latencyText] = cut(settings.substr(1), '=');
  const auto percentile = takeNumber(percentileText);
  const auto latency = takeNumber(latencyText);
  if (!percentile || !percentileText.empty() || !latency) return nullptr;
  for (const auto& [unit, nanoseconds] :
       {std::pair{"ns", 1e0}, {"us", 1e3}, {"µs", 1e3}, {"ms", 1e6}, {"s", 1e9}}) {
    if (latencyText != unit) continue;
    const std::chrono::nanoseconds target(static_cast<std::int64_t>(*latency * nanoseconds));
    return makeLatencyPolicy({*percentile, target, source});
  }
  return nullptr;
}

std::shared_ptr<CorePolicy> partitionedPolicy(std::string_view settings) {
  if (settings.empty() || settings.ends_with(',')) return nullptr;
  std::vector<Pool> pools;
  while (!settings.empty()) {
    const auto [pool, rest] = cut(settings, ',');
    const auto node = pool.starts_with("node") ? parseNumber<int>(pool.substr(4)) : std::nullopt;
    if (pool != "any" && node.value_or(-1) < 0) return nullptr;
    pools.push_back({node.value_or(-1)});
    settings = rest;
  }
  return makePartitionedPolicy(pools);
}

std::shared_ptr<CorePolicy> policyOrNull(std::string_view name) {
  if (name == "default") return makeDefaultPolicy();
  const auto [kind, settings] = cut(name, ':');
  if (kind == "latency") return latencyPolicy(settings, LatencySource::kSchedulingDelay);
  if (kind == "reported-latency") return latencyPolicy(settings, LatencySource::kReported);
  if (kind == "partitioned") return partitionedPolicy(settings);
  const auto cores = kind == "fixed" ? parseNumber<int>(settings) : std::nullopt;
  return cores ? makeFixedPolicy(*cores) : nullptr;
}

}  // namespace

std::shared_ptr<CorePolicy> makePolicy(std::string_view name) {
  if (auto policy = policyOrNull(name)) return policy;
  throw std::invalid_argument("\"" + support::printable(name) +
                              "\" names no policy; write one like default, fixed:4, "
                              "latency:p99=100us, reported-latency:p99.9=2ms or "
                              "partitioned:any,node1");
}

}  // namespace weft
