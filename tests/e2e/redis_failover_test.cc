// Redis and Valkey as they are deployed: with replicas, under Sentinel and as a Cluster. Every
// process is hosted.
//
// The servers start with long timeouts, and get short ones only once a primary has been killed. A
// busy machine therefore causes no failover of its own.

#include <array>

#include "redis_family.h"
#include "testbed/loopback.h"

namespace weft::test {
namespace {

std::string portOf(const Redis& server) { return std::to_string(server.port()); }

std::string digestOf(const Redis& server) { return ask(server, {"debug", "digest"}); }

// Waits until the replica has exactly the data of its primary, which must have some.
testing::AssertionResult catchesUp(const Redis& replica, const Redis& primary) {
  const auto digest = digestOf(primary);
  if (digest.size() != 40 || digest == std::string(40, '0')) {
    return testing::AssertionFailure() << "the primary's digest is " << digest;
  }
  const auto linked = comesToSay(replica, {"info", "replication"}, "master_link_status:up");
  return linked ? comesToSay(replica, {"debug", "digest"}, digest) : linked;
}

class Deployments : public RedisFamily {
 protected:
  Redis& startReplicaOf(const Redis& primary) {
    return startServer("replicaof 127.0.0.1 " + portOf(primary) + "\n");
  }
};
INSTANTIATE_TEST_SUITE_P(Stores, Deployments, testing::Values(kRedis7, kValkey),
                         testing::PrintToStringParamName());

TEST_P(Deployments, AReplicaJoinsAndRejoinsUnderLoad) {
  const Redis& primary = startServer("repl-backlog-size 256mb\n", {"--min_cores=1"});
  LoadGenerator load(primary.port(), kRedisMix);
  load.preload();
  load.start(kLightLoad);

  // The first copy comes from a forked child, and the second from the backlog.
  const Redis& replica = startReplicaOf(primary);
  ASSERT_TRUE(comesToSay(replica, {"info", "replication"}, "master_link_status:up"));
  EXPECT_TRUE(keepsAnswering(load));
  ASSERT_EQ(ask(replica, {"client", "kill", "type", "master"}), "1");
  EXPECT_TRUE(comesToSay(primary, {"info", "stats"}, "sync_partial_ok:1"));

  EXPECT_TRUE(worksHosted(*arbiter, primary.pid()));
  EXPECT_TRUE(worksHosted(*arbiter, replica.pid()));
  expectMoreRepliesAndStop(load);
  EXPECT_TRUE(catchesUp(replica, primary));
  EXPECT_EQ(ask(replica, {"dbsize"}), std::to_string(kRedisMix.keys));
}

TEST_P(Deployments, SentinelsPromoteAReplica) {
  Redis& primary = startServer();
  const Redis& replica = startReplicaOf(primary);
  LoadGenerator(primary.port(), kRedisMix).preload();
  ASSERT_TRUE(catchesUp(replica, primary));
  const auto digest = digestOf(primary);

  // With a quorum of 1 one sentinel can start a failover, but it still needs another's vote.
  const auto config = "sentinel monitor store 127.0.0.1 " + portOf(primary) + " 1\n" +
                      "sentinel down-after-milliseconds store 600000\n" +
                      "sentinel failover-timeout store 5000\n";
  const std::array sentinels = {&startSentinel(config), &startSentinel(config),
                                &startSentinel(config)};
  for (const Redis* sentinel : sentinels) {
    ASSERT_EQ(ask(*sentinel, {"sentinel", "debug", "publish-period", "100", "tilt-period", "1000"}),
              "OK");
  }
  for (const Redis* sentinel : sentinels) {
    ASSERT_TRUE(comesToSay(*sentinel, {"info", "sentinel"}, "slaves=1,sentinels=3"));
  }

  primary.process().stop(SIGKILL);
  ASSERT_EQ(ask(*sentinels[0], {"sentinel", "set", "store", "down-after-milliseconds", "500"}),
            "OK");
  for (const Redis* sentinel : sentinels) {
    ASSERT_TRUE(comesToSay(*sentinel, {"info", "sentinel"}, "127.0.0.1:" + portOf(replica)));
    EXPECT_TRUE(worksHosted(*arbiter, sentinel->pid()));
  }
  EXPECT_TRUE(ask(replica, {"role"}).starts_with("master"));
  EXPECT_EQ(digestOf(replica), digest);
  EXPECT_EQ(ask(replica, {"set", "after", "failover"}), "OK");
  EXPECT_TRUE(worksHosted(*arbiter, replica.pid()));
}

// A third of a cluster's slots, and a hash tag that falls into them.
struct Shard {
  const char* firstSlot;
  const char* lastSlot;
  std::string tag;
};

TEST_P(Deployments, AClusterReplacesAPrimary) {
  const std::array<Shard, 3> shards = {
      {{"0", "5460", "{b}"}, {"5461", "10922", "{c}"}, {"10923", "16383", "{a}"}}};
  // A primary for each shard, and then a replica for the first.
  std::vector<Redis*> nodes;
  for (std::size_t index = 0; index <= shards.size(); ++index) {
    const auto busPort = std::to_string(testbed::findFreePort());
    Redis& node = startServer("cluster-enabled yes\ncluster-port " + busPort + "\n" +
                              "cluster-node-timeout 600000\ncluster-replica-validity-factor 0\n");
    ASSERT_EQ(ask(node, {"cluster", "set-config-epoch", std::to_string(index + 1)}), "OK");
    if (index < shards.size()) {
      const Shard& shard = shards[index];
      ASSERT_EQ(ask(node, {"cluster", "addslotsrange", shard.firstSlot, shard.lastSlot}), "OK");
    }
    for (const Redis* older : nodes) {
      ASSERT_EQ(ask(*older, {"cluster", "meet", "127.0.0.1", portOf(node), busPort}), "OK");
    }
    nodes.push_back(&node);
  }
  Redis& primary = *nodes.front();
  const Redis& replica = *nodes.back();
  const auto primaryId = ask(primary, {"cluster", "myid"});
  ASSERT_TRUE(comesToSay(replica, {"cluster", "replicate", primaryId}, "OK"));
  for (const Redis* node : nodes) {
    ASSERT_TRUE(comesToSay(*node, {"cluster", "info"}, "cluster_state:ok"));
  }

  std::string values;
  for (const Shard& shard : shards) {
    CommandLine push = {"rpush", shard.tag};
    for (int item = 0; item < 500; ++item) {
      push.push_back(shard.tag + std::to_string(item));
      values += push.back() + "\n";
    }
    ASSERT_EQ(ask(*nodes[1], push), "500");
  }
  ASSERT_TRUE(catchesUp(replica, primary));

  primary.process().stop(SIGKILL);
  nodes.erase(nodes.begin());
  for (const Redis* node : nodes) {
    ASSERT_EQ(ask(*node, {"config", "set", "cluster-node-timeout", "1000"}), "OK");
  }
  ASSERT_TRUE(comesToSay(replica, {"role"}, "master"));
  for (const Redis* node : nodes) {
    ASSERT_EQ(ask(*node, {"config", "set", "cluster-node-timeout", "600000"}), "OK");
  }
  for (const Redis* node : nodes) {
    ASSERT_TRUE(comesToSay(*node, {"cluster", "slots"}, "5460\n127.0.0.1\n" + portOf(replica)));
    ASSERT_TRUE(comesToSay(*node, {"cluster", "info"}, "cluster_state:ok"));
    EXPECT_TRUE(worksHosted(*arbiter, node->pid()));
  }

  std::string found;
  for (const Shard& shard : shards)
    found += ask(*nodes[0], {"lrange", shard.tag, "0", "-1"}) + "\n";
  EXPECT_EQ(found, values);
  EXPECT_EQ(ask(*nodes[0], {"rpush", shards[0].tag, "after the failover"}), "501");
}

}  // namespace
}  // namespace weft::test
