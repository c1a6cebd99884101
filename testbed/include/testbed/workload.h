// What a load asks of a key-value server, or of a web server.
#pragma once

#include <chrono>
#include <cstdint>

#include "testbed/arrivals.h"

namespace weft::testbed {

// Over HTTP every request is a GET, whose path holds the key's value, and the server must answer
// with that path. A set only changes the value. kMemcachedMeta differs from kMemcached only in that
// it reads with the meta command `mg`. kGateway is that of examples/gateway: it has only gets,
// and each reply says how often its key has been asked for.
enum class Protocol { kMemcached, kMemcachedMeta, kRedis, kHttp, kGateway };

struct ItemSize {
  // A key is never shorter than it takes to hold its number.
  std::uint32_t keyBytes = 0;
  std::uint32_t valueBytes = 0;
};

struct Workload {
  std::uint32_t connections = 32;
  // Chosen uniformly. The server must start without them, and have the memory to keep them all.
  std::uint32_t keys = 10'000;
  std::uint32_t valueBytes = 200;
  // The share of requests that are sets; the rest are gets.
  double setFraction = 0;
  // How long after a load's end a reply counts as missing.
  std::chrono::milliseconds patience = std::chrono::seconds(30);
  // In place of `valueBytes`: the inverse of a distribution, from 0 to 1. Keys take their sizes in
  // its order, and connections their keys in turn, so that each connection has the whole mix.
  ItemSize (*sizeAt)(double quantile) = nullptr;
  Gaps gaps = Gaps::kExponential;
  Protocol protocol = Protocol::kMemcached;

  ItemSize sizeOf(std::uint32_t key) const {
    return sizeAt != nullptr ? sizeAt((key + 0.5) / keys) : ItemSize{0, valueBytes};
  }
};

// The part of a workload that one of `count` threads sends: every count-th key and connection.
struct Shard {
  std::uint32_t index = 0;
  std::uint32_t count = 1;

  // How many of `total` things are this shard's, and the number of its `own`-th.
  std::uint32_t partOf(std::uint32_t total) const { return (total + count - 1 - index) / count; }
  std::uint32_t numberOf(std::uint32_t own) const { return own * count + index; }
};

// Facebook's ETC pool, as modelled by Atikoglu et al. (SIGMETRICS 2012): keys of about 36 bytes,
// and values that are mostly tiny but have a long tail.
ItemSize etcSize(double quantile);

// 99% of values have 100 bytes and 1% have 100,000.
ItemSize twoSizes(double quantile);

// 100 bytes times a rank from 1 to 1,000, Zipfian with an exponent of 1.5.
ItemSize zipfianSize(double quantile);

}  // namespace weft::testbed
