#pragma once

#include <deque>

#include "testbed/redis.h"

namespace weft::testbed {

// Starts a Redis Cluster of `nodes` primaries on loopback, each with `options`. They hold equal
// ranges of the slots, in order, as a LoadGenerator expects. Returns once every node serves its
// keys, which takes a few seconds; throws if they do not.
std::deque<Redis> startRedisCluster(int nodes, const Redis::Options& options);

}  // namespace weft::testbed
