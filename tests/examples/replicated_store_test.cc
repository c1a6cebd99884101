#include "helpers/conditions.h"
#include "replicated_store/resp.h"
#include "store_cluster.h"

namespace weft::test {
namespace {

using store::stringReply;

std::string encode(const CommandLine& words) {
  std::string bytes;
  store::appendRequest(bytes, {.words = words});
  return bytes;
}

TEST(StoreProtocol, WaitsForTheRestOfARequestWhereverItIsCut) {
  const std::string binary("a\r\n\0$", 5);
  for (const std::string& whole : {encode({"set", "k", binary}), std::string(" SeT\tk  v\r\n")}) {
    store::Request request;
    for (std::size_t size = 0; size < whole.size(); ++size) {
      std::string_view part(whole.data(), size);
      ASSERT_FALSE(store::parseRequest(part, request)) << size;
      ASSERT_EQ(part.size(), size);
    }
    std::string_view input = whole;
    ASSERT_TRUE(store::parseRequest(input, request) && input.empty());
    EXPECT_TRUE(request.command == store::Command::kSet);
    EXPECT_EQ(request.words.at(2), whole[0] == '*' ? binary : "v");
  }
}

TEST_F(StoreCluster, AnswersRedisCli) {
  start();
  EXPECT_EQ(primary->ask({"ping"}), "PONG");
  EXPECT_EQ(primary->ask({"set", "a", "one two"}), "OK");
  EXPECT_EQ(primary->ask({"set", "b", ""}), "OK");
  EXPECT_EQ(primary->ask({"get", "a"}), "one two");
  expectEverywhere("GET a\r\nGET b\r\n", stringReply("one two") + stringReply(""));
  EXPECT_EQ(primary->ask({"del", "a", "missing", "a"}), "1");
  EXPECT_TRUE(contains(primary->ask({"set", "a", "1", "nx"}), "use SET key value"));
  EXPECT_TRUE(contains(primary->ask({"flushall"}), "ERR unknown command"));
  EXPECT_TRUE(contains(backups[0].ask({"set", "a", "1"}), "READONLY"));
  expectEverywhere("GET a\r\n", "$-1\r\n");
}

TEST_F(StoreCluster, KeepsThePipelinesOrder) {
  start();
  std::string requests;
  std::string replies;
  for (int index = 0; index < 300; ++index) {
    const std::string value = std::to_string(index);
    requests += "GET k\nSET k stale\r\n\r\n" + encode({"SET", "k", value}) + "GET k\nDEL k\nPING\n";
    replies += "$-1\r\n+OK\r\n+OK\r\n" + stringReply(value) + ":1\r\n+PONG\r\n";
  }
  EXPECT_TRUE(primary->pipeline(requests) == replies);
}

// The values are random, so a backup that swaps or drops writes ends up with others.
TEST_F(StoreCluster, BackupsAgreeAfterRedisBenchmarkFightsOverKeys) {
  start();
  const CommandLine benchmark{"redis-benchmark", "-p", primary->port, "-q", "-n", "2000"};
  const Finished standard = runProgram(benchmark + CommandLine{"-t", "ping,set,get", "-P", "4"});
  EXPECT_EQ(standard.status, 0) << standard.errors;
  EXPECT_TRUE(contains(standard.output, "GET: "));
  EXPECT_EQ(runProgram(benchmark + CommandLine{"-r", "200", "-P", "8", "set", "__rand_int__",
                                               "__rand_int__-__rand_int__"})
                .status,
            0);
  std::string reads;
  for (int key = 0; key < 200; ++key) {
    const std::string digits = std::to_string(key);
    reads += "GET " + std::string(12 - digits.size(), '0') + digits + "\n";
  }
  const std::string values = primary->pipeline(reads);
  EXPECT_GT(values.size(), 150 * stringReply(std::string(25, '0')).size());
  expectEverywhere(reads, values);
}

TEST_F(StoreCluster, LosesNothingWhenTheCoreIsFull) {
  constexpr int kClients = 300;
  start({}, "fixed:1");
  const auto threadsCreated = [&] {
    const std::string info = primary->ask({"info"});
    return std::stoi(info.substr(info.rfind(':') + 1));
  };
  std::deque<RawClient> clients;
  for (int index = 0; index < kClients; ++index) {
    clients.emplace_back(primary->port).send("PING\n");
    ASSERT_EQ(clients.back().receive(7), "+PONG\r\n");
  }
  const int before = threadsCreated();
  EXPECT_GE(before, 2 * kClients - 10) << "at ease, each request starts the next one's thread";

  // So that all requests arrive at once.
  primary->stall();
  std::string reads;
  std::string values;
  for (int index = 0; index < kClients; ++index) {
    const std::string key = std::to_string(index);
    clients[index].send("SET " + key + " old\n" + encode({"SET", key, key}));
    reads += "GET " + key + "\n";
    values += stringReply(key);
  }
  primary->process.signal(SIGCONT);
  for (RawClient& client : clients) ASSERT_EQ(client.receive(10), "+OK\r\n+OK\r\n");
  EXPECT_LT(threadsCreated() - before, 2 * kClients) << "no creation failed";
  expectEverywhere(reads, values);
}

TEST_F(StoreCluster, HidesAWriteUntilTheLastBackupHasIt) {
  start();
  backups[2].stall();
  RawClient writer(primary->port);
  writer.send("SET k new\n");
  EXPECT_TRUE(eventually([&] { return backups[1].ask({"get", "k"}) == "new"; }));
  EXPECT_EQ(primary->pipeline("GET k\n"), "$-1\r\n");
  backups[2].process.signal(SIGCONT);
  EXPECT_EQ(writer.receive(5), "+OK\r\n");
  expectEverywhere("GET k\n", stringReply("new"));
}

TEST_F(StoreCluster, ReportsAStalledBackupAndCatchesItUp) {
  start({"--timeout_ms=200"});
  // The reply names the first that is late, which on a busy machine the others may be too.
  backups[0].stall();
  const std::string large(200'000, 'x');
  EXPECT_TRUE(contains(primary->pipeline(encode({"SET", "first", large})), "-UNCONFIRMED"));
  EXPECT_EQ(primary->ask({"set", "second", "2"}),
            "NOREPLICAS the write was refused: backup " + backups[0].port + " does not answer");
  EXPECT_EQ(primary->pipeline("GET first\n"), "$-1\r\n");

  backups[0].process.signal(SIGCONT);
  EXPECT_TRUE(eventually([&] { return primary->ask({"set", "third", "3"}) == "OK"; }));
  expectEverywhere("GET first\nGET second\nGET third\n",
                   stringReply(large) + "$-1\r\n" + stringReply("3"));
}

TEST_F(StoreCluster, RefusesWritesButServesReadsOnceABackupIsDead) {
  start();
  EXPECT_EQ(primary->ask({"set", "k", "kept"}), "OK");
  backups[0].process.stop(SIGKILL);
  EXPECT_TRUE(contains(primary->ask({"set", "k", "lost"}), "UNCONFIRMED"));
  EXPECT_EQ(primary->ask({"del", "k"}),
            "NOREPLICAS the write was refused: backup " + backups[0].port + " is gone");
  EXPECT_EQ(primary->ask({"get", "k"}), "kept");
}

TEST_F(StoreCluster, RefusesMalformedAndOversizeRequests) {
  start();
  const std::string largest(store::kMostRequestBytes - 4, 'x');
  const std::pair<std::string, std::string> cases[] = {
      {"*-1\r\n", "'*' and a number"},
      {"*1\r\n$99999999999999999999\r\n", "'$' and a number"},
      {"*1\r\n+PING\r\n", "'$' and a number"},
      {"*1\r\n$2\r\nPING\r\n", "longer than its stated size"},
      {"*1025\r\n", "at most 1024 words"},
      {"*1\r\n$262145\r\n", "262144 bytes"},
      {encode({"SET", "k", largest + "x"}), "262144 bytes"},
      {largest + largest, "262144 bytes"},
      {"SET k \"a\"\r\n", "quotes"},
      {"POST / HTTP/1.1\r\n\r\nSET k v\r\n", "HTTP"}};
  for (const auto& [request, cause] : cases) {
    RawClient client(primary->port);
    client.send("PING\r\n" + request);
    const std::string replies = client.receive(1000);
    EXPECT_TRUE(replies.starts_with("+PONG\r\n-ERR Protocol error: ")) << replies;
    EXPECT_TRUE(contains(replies, cause));
  }
  expectEverywhere("GET k\n", "$-1\r\n");
  EXPECT_EQ(primary->pipeline(encode({"SET", "k", largest})), "+OK\r\n");
  expectEverywhere("GET k\n", stringReply(largest));
}

TEST_F(StoreCluster, LimitsItsMemory) {
  start({"--max_megabytes=1"});
  const std::string value(250'000, 'x');
  std::string writes;
  for (const char* key : {"a", "b", "c", "d", "e"}) writes += encode({"SET", key, value});
  EXPECT_TRUE(primary->pipeline(writes).starts_with("+OK\r\n+OK\r\n+OK\r\n+OK\r\n-OOM"));
  expectEverywhere("GET e\n", "$-1\r\n");
  EXPECT_EQ(primary->ask({"del", "a"}), "1");
  EXPECT_EQ(primary->pipeline(encode({"SET", "e", value})), "+OK\r\n");
}

TEST_F(StoreCluster, LimitsItsClients) {
  start({"--max_clients=1"});
  {
    const RawClient first(primary->port);
    EXPECT_TRUE(contains(RawClient(primary->port).receive(100), "too many clients"));
  }
  EXPECT_TRUE(eventually([&] { return primary->ask({"ping"}) == "PONG"; }));
}

TEST_F(StoreCluster, SaysWhyItCannotStart) {
  start();
  const CommandLine again{kStore,          "primary",       "0",
                          backups[0].port, backups[1].port, backups[2].port};
  EXPECT_TRUE(failedWith(runProgram(again), 1, "has a primary or data"));
  EXPECT_TRUE(failedWith(runProgram({kStore, "backup", primary->port}), 1, "try another port"));
  EXPECT_EQ(primary->ask({"set", "k", "v"}), "OK");
  primary.reset();
  EXPECT_TRUE(failedWith(runProgram(again), 1, "has a primary or data"));
  EXPECT_TRUE(failedWith(runProgram({kStore, "primary", "0"}), 1, "usage"));
  EXPECT_TRUE(failedWith(runProgram({kStore, "backup", "70000"}), 1, "is no address"));
  EXPECT_TRUE(failedWith(runProgram(again + CommandLine{"--timeout_ms=0"}), 1, "whole number"));
}

}  // namespace
}  // namespace weft::test
