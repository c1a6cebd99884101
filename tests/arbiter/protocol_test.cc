// The message decoder, and the client library against an arbiter that the test plays by hand.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <future>
#include <random>

#include "arbiter/io_choice.h"
#include "arbiter/protected_thread.h"
#include "helpers/conditions.h"
#include "protocol/channel.h"
#include "protocol/futex.h"
#include "weft/arbiter/client.h"

namespace weft::arbiter {
namespace {

using support::FileDescriptor;
using test::eventually;

std::vector<std::byte> bytesOf(const Message& message) {
  const auto bytes = std::as_bytes(std::span(&message, 1));
  return {bytes.begin(), bytes.end()};
}

std::vector<Message> oneOfEachType() {
  return {{.header = {.type = MessageType::kHello}},
          {.header = {.type = MessageType::kJoinUnmanaged}},
          {.header = {.type = MessageType::kQueryStatus}},
          makeRequestMessage({{1, 0, 0, 0, 2, 0, 0, ~0u}, true, true, true, {0, 2}}),
          {.header = {.type = MessageType::kKeep}, .flags = kKept, .entry = 3},
          {.header = {.type = MessageType::kProtect}, .tid = 77},
          {.header = {.type = MessageType::kDescribeIo}, .flags = 5},
          {.header = {.type = MessageType::kBlock}, .entry = 3, .tid = 77, .ticket = 5},
          {.header = {.type = MessageType::kLeave}, .entry = kMaxEntries - 1}};
}

// The rules of docs/protocol.md, applied to the raw words.
bool isValid(const std::vector<std::byte>& packet) {
  std::array<std::uint32_t, 46> word{};
  if (packet.size() != sizeof word) return false;
  std::memcpy(word.data(), packet.data(), sizeof word);
  const std::uint32_t type = word[1] >> 16;
  const auto zero = [&](int first, int last) {
    return std::all_of(&word[first], &word[last] + 1, [](auto value) { return value == 0; });
  };
  const auto positive = [](std::uint32_t value) { return value >= 1 && value <= 0x7fffffff; };
  if (std::memcmp(packet.data(), "Weft\1\0", 6) != 0) return false;
  if (type == 4) return word[10] < 8 && zero(11, 13);
  if (!zero(14, 45)) return false;
  if (type == 7) return zero(2, 9) && word[10] < 2 && word[11] < 16384 && zero(12, 13);
  if (type == 5) return zero(2, 10) && word[11] < 16384 && positive(word[12]) && positive(word[13]);
  if (type == 6) return zero(2, 10) && word[11] < 16384 && zero(12, 13);
  if (type == 8) return zero(2, 11) && positive(word[12]) && zero(13, 13);
  if (type == 12) return zero(2, 9) && word[10] >= 1 && word[10] <= 5 && zero(11, 13);
  return type >= 1 && type <= 3 && zero(2, 13);
}

TEST(Decoder, AcceptsExactlyTheValidPacketsAmongFuzzedOnes) {
  constexpr int kRounds = 300'000;
  const std::uint32_t edges[] = {0,           1,          3,        4,  kMaxEntries - 1,
                                 kMaxEntries, kMaxTicket, 1u << 31, ~0u};
  const auto seeds = oneOfEachType();
  std::mt19937 random(testing::UnitTest::GetInstance()->random_seed());
  int accepted = 0;
  for (int round = 0; round < kRounds; ++round) {
    auto packet = bytesOf(seeds[random() % seeds.size()]);
    for (auto edits = random() % 4; edits > 0; --edits) {
      const auto at = random() % packet.size();
      const auto kind = random() % 3;
      if (kind == 0) packet[at] ^= std::byte(1 << random() % 8);
      if (kind == 1) packet[6] = std::byte(random() % 14);
      if (kind == 2) std::memcpy(&packet[at & ~3], &edges[random() % std::size(edges)], 4);
    }
    if (random() % 8 == 0) packet.resize(random() % 200, std::byte(random()));
    // So that a sanitizer sees any read past the end.
    packet.shrink_to_fit();

    const Decoded decoded = decodeMessage(packet);
    ASSERT_EQ(decoded.message.has_value(), isValid(packet)) << testing::PrintToString(packet);
    ASSERT_TRUE(decoded.message ? bytesOf(*decoded.message) == packet : decoded.error != nullptr);
    accepted += decoded.message ? 1 : 0;
  }
  EXPECT_GT(accepted, kRounds / 10);
  EXPECT_LT(accepted, kRounds * 2 / 3);
}

TEST(Decoder, TellsAnotherVersionFromGarbageWhateverItsSize) {
  auto packet = bytesOf({.header = {.version = 2, .type = MessageType::kHello}});
  packet.resize(200);
  EXPECT_NE(std::strstr(decodeMessage(packet).error, "versions differ"), nullptr);
}

class ClientTest : public testing::Test {
 protected:
  static constexpr std::uint32_t kEntries = 2;

  ClientTest() : listener(::socket(AF_UNIX, SOCK_SEQPACKET, 0)) {
    const sockaddr_un address = socketAddress(path);
    EXPECT_EQ(::bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
              0);
    ::listen(listener.get(), 1);
  }
  ~ClientTest() override {
    ::unlink(path.c_str());
    listener.reset();
    connection.reset();
    client.reset();
    if (page != nullptr) ::munmap(page, kEntries * sizeof(GrantEntry));
  }

  Message next() {
    std::array<std::byte, sizeof(Message)> bytes{};
    pollfd entry{.fd = connection.get(), .events = POLLIN};
    EXPECT_EQ(::poll(&entry, 1, 20'000), 1);
    ::recv(connection.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    return decodeMessage(bytes).message.value_or(Message{});
  }

  void acceptHello() {
    connection.reset(::accept(listener.get(), nullptr, nullptr));
    EXPECT_EQ(next().header.type, MessageType::kHello);
  }

  // Without `features` it answers as the first release did.
  void welcome(std::optional<Features> features = std::nullopt) {
    acceptHello();
    const FileDescriptor file(::memfd_create("page", 0));
    ASSERT_EQ(::ftruncate(file.get(), kEntries * sizeof(GrantEntry)), 0);
    if (page != nullptr) ::munmap(page, kEntries * sizeof(GrantEntry));
    page = static_cast<GrantEntry*>(::mmap(nullptr, kEntries * sizeof(GrantEntry),
                                           PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));

    struct {
      Header header;
      Welcome welcome;
      Features features;
    } body{{.type = MessageType::kAccepted}, {7, kEntries}, features.value_or(Features{})};
    iovec part{&body, sizeof body - (features ? 0 : sizeof(Features))};
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
    const msghdr packet{.msg_iov = &part,
                        .msg_iovlen = 1,
                        .msg_control = control,
                        .msg_controllen = sizeof control};
    cmsghdr* rights = CMSG_FIRSTHDR(&packet);
    *rights = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    const int fd = file.get();
    std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    ASSERT_GT(::sendmsg(connection.get(), &packet, 0), 0);
  }

  std::future<void> startConnecting() {
    return std::async(std::launch::async, [this] { client = connect({.socket = path}); });
  }

  void start() {
    auto connected = startConnecting();
    welcome();
    connected.get();
  }

  // A thread that keeps `cpu` up to date: its core, or -1.
  std::jthread startWorker() {
    return std::jthread([this] {
      while (const auto grant = client->blockUntilCoreAvailable()) {
        cpu = grant->cpu;
        while (!client->mustReleaseCore()) std::this_thread::yield();
        cpu = -1;
      }
    });
  }

  void publish(const Message& block, int granted, std::uint32_t flags = 0) {
    EXPECT_EQ(block.header.type, MessageType::kBlock);
    page[block.entry].cpu = granted;
    page[block.entry].state = grantedState(block.ticket) | flags;
    futexWakeOne(page[block.entry].state);
  }

  void stop() {
    connection.reset();
    client->shutdown();
  }

  const std::string path = testing::TempDir() + "weft-client-" + std::to_string(::getpid());
  FileDescriptor listener;
  FileDescriptor connection;
  GrantEntry* page = nullptr;
  std::unique_ptr<CoreSource> client;
  std::atomic<int> cpu = -1;
};

TEST_F(ClientTest, AsksEachArbiterThatOffersItToProtectTheSharedThread) {
  start();
  protectCallingThread(*client);
  client->setRequestedCores({.coresByPriority = {1}});
  EXPECT_EQ(next().header.type, MessageType::kRequest) << "this arbiter did not offer it";

  connection.reset();
  welcome(Features{kProtectsSharedThread});
  EXPECT_EQ(next().header.type, MessageType::kRequest);
  const Message again = next();
  EXPECT_EQ(again.header.type, MessageType::kProtect);
  EXPECT_EQ(again.tid, ::gettid());

  pid_t other = 0;
  std::thread([&] {
    other = ::gettid();
    protectCallingThread(*client);
  }).join();
  EXPECT_EQ(next().tid, other);
  stop();
}

TEST_F(ClientTest, TellsEachArbiterThatOffersItOfEachNewIoChoice) {
  start();
  reportIoChoice(*client, ioChoiceAfter(EPERM));
  client->setRequestedCores({.coresByPriority = {1}});
  EXPECT_EQ(next().header.type, MessageType::kRequest) << "this arbiter did not offer it";

  connection.reset();
  welcome(Features{kShowsIoChoice});
  EXPECT_EQ(next().header.type, MessageType::kRequest);
  const Message again = next();
  EXPECT_EQ(again.header.type, MessageType::kDescribeIo);
  EXPECT_EQ(again.flags, 3u);

  reportIoChoice(*client, IoChoice::kForbidden);
  reportIoChoice(*client, ioChoiceAfter(0));
  EXPECT_EQ(next().flags, 1u);
  stop();
}

TEST_F(ClientTest, ProtectsNoThreadThroughAnotherSource) {
  struct OwnSource final : CoreSource {
    int maxCores() const override { return 0; }
    void setRequestedCores(const CoreRequest& /*request*/) override {}
    std::optional<Grant> blockUntilCoreAvailable() override { return std::nullopt; }
    bool mustReleaseCore() const noexcept override { return true; }
    void shutdown() noexcept override {}
  } own;
  auto connected = startConnecting();
  welcome(Features{kProtectsSharedThread});
  connected.get();
  protectCallingThread(own);
  client->setRequestedCores({.coresByPriority = {1}});
  EXPECT_EQ(next().header.type, MessageType::kRequest);
  stop();
}

TEST_F(ClientTest, RunsFromAGrantUntilTheCoreIsWantedBack) {
  start();
  EXPECT_EQ(client->maxCores(), 7);
  EXPECT_TRUE(client->mustReleaseCore()) << "this thread has no core";
  const auto worker = startWorker();
  const Message first = next();
  publish(first, 300);
  EXPECT_TRUE(eventually([&] { return cpu == 300; }));
  publish(first, 300, kReleaseWanted);
  EXPECT_NE(next().ticket, first.ticket);
  EXPECT_EQ(cpu, -1);
  stop();
}

TEST_F(ClientTest, NeverReportsACoreThatWasTakenBackBeforeItWoke) {
  start();
  auto grant = std::async(std::launch::async, [&] { return client->blockUntilCoreAvailable(); });
  publish(next(), 1, kReleaseWanted);
  publish(next(), 2);
  EXPECT_EQ(grant.get().value_or(Grant{}).cpu, 2);
  EXPECT_EQ(next().header.type, MessageType::kLeave) << "the thread has ended";
}

TEST_F(ClientTest, MarksALentCoreAsKeptButOnlyWithTheArbiterThatGrantedIt) {
  start();
  auto granting = std::async(std::launch::async, [&] { return client->blockUntilCoreAvailable(); });
  const Message block = next();
  page[block.entry].lent = 1;
  publish(block, 1);
  const Grant grant = granting.get().value_or(Grant{});
  EXPECT_TRUE(grant.lent && !grant.exclusive);
  EXPECT_EQ(next().header.type, MessageType::kLeave);
  for (const bool keep : {true, false}) {
    client->keepCore(grant, keep);
    EXPECT_EQ(bytesOf(next()), bytesOf({.header = {.type = MessageType::kKeep},
                                        .flags = keep ? kKept : 0,
                                        .entry = block.entry}));
  }

  connection.reset();
  welcome();
  EXPECT_EQ(next().header.type, MessageType::kRequest);
  client->keepCore(grant, true);
  client->setRequestedCores({.coresByPriority = {1}});
  EXPECT_EQ(next().header.type, MessageType::kRequest);
  stop();
}

TEST_F(ClientTest, LosesItsCoreWithTheArbiterAndAsksTheNextOne) {
  start();
  const CoreRequest request{
      .coresByPriority = {0, 3}, .noSharedCores = true, .lend = true, .coresByNode = {0, 2}};
  client->setRequestedCores(request);
  EXPECT_EQ(requestOf(next()), request);
  const auto worker = startWorker();
  publish(next(), 1);
  EXPECT_TRUE(eventually([&] { return cpu == 1; }));

  connection.reset();
  EXPECT_TRUE(eventually([&] { return cpu == -1; }));
  welcome();
  EXPECT_EQ(requestOf(next()), request);
  publish(next(), 2);
  EXPECT_TRUE(eventually([&] { return cpu == 2; }));
  stop();
}

TEST_F(ClientTest, ShutdownWakesMoreThreadsThanThereAreSlots) {
  start();
  std::vector<std::jthread> workers(kEntries + 2);
  for (auto& worker : workers) worker = startWorker();
  EXPECT_NE(next().entry, next().entry);
  stop();
  workers.clear();
  EXPECT_FALSE(client->blockUntilCoreAvailable());
}

TEST_F(ClientTest, NeverWaitsForAnArbiterThatDoesNotRead) {
  // Far more than a socket holds.
  constexpr std::uint32_t kRequests = 20'000;
  start();
  for (std::uint32_t count = 1; count <= kRequests; ++count) {
    client->setRequestedCores({.coresByPriority = {count}});
  }
  const auto worker = startWorker();
  std::uint32_t received = 0;
  for (std::uint32_t last = 0; last != kRequests && !HasFailure(); ++received) {
    const std::uint32_t count = next().coresByPriority[0];
    EXPECT_GT(count, std::exchange(last, count));
  }
  EXPECT_LT(received, kRequests) << "outdated requests were kept";
  publish(next(), 1);
  EXPECT_TRUE(eventually([&] { return cpu == 1; }));
  stop();
}

TEST_F(ClientTest, PassesARefusalOnAsPlainText) {
  auto connected = startConnecting();
  acceptHello();
  const Header header{.type = MessageType::kRefused};
  const auto packet =
      std::string(reinterpret_cast<const char*>(&header), sizeof header) + "no\n\x1b";
  ::send(connection.get(), packet.data(), packet.size(), 0);
  try {
    connected.get();
    ADD_FAILURE() << "connected";
  } catch (const std::runtime_error& error) {
    EXPECT_EQ(error.what(), "the arbiter at " + path + " refused: no\\x0a\\x1b");
  }
}

}  // namespace
}  // namespace weft::arbiter
