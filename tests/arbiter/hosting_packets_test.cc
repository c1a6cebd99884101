// Reports, notes, changes, orders and states on the wire.
#include "control/hosting_packets.h"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include "control/status_text.h"
#include "daemon/serve/socket_io.h"

namespace weft::arbiter {
namespace {

constexpr ServerGroup kGroup{
    .id = ~0ULL - 1, .settings = {1, 2, 3, Mode::kLending, false}, .revision = 9};
const ServerReport kReport{
    kGroup,
    "why",
    4,
    {.delays = {1, 2}, .delayNanoseconds = 3, .departures = {0, 0, 0, 0, 0, 6}},
    true};
const SettingsChange kChange{.app = "redis", .maxCores = 0, .mode = Mode::kAuto, .isOn = false};

std::optional<HostingMessage> decode(std::span<const std::byte> packet) {
  const char* error = nullptr;
  if (!isHostingPacket(packet)) return std::nullopt;
  auto message = decodeHostingPacket(packet, error);
  EXPECT_NE(message.has_value(), error != nullptr);
  return message;
}

Packet encode(const HostingMessage& message) {
  if (const auto* note = std::get_if<ServerNote>(&message))
    return encodeNote(note->group, note->reason);
  const auto* report = std::get_if<ServerReport>(&message);
  return report != nullptr ? encodeReport(*report)
                           : encodeChange(std::get<SettingsChange>(message));
}

const HostingMessage kMessages[] = {kReport, ServerNote{kGroup, "why"}, kChange};

TEST(HostingPackets, ArriveAsTheyWereSentAndAtTheirDocumentedSizes) {
  for (const HostingMessage& message : kMessages)
    EXPECT_EQ(decode(encode(message).content()), message);
  EXPECT_EQ(encode(kMessages[0]).size, 208u + 3);
  EXPECT_EQ(encode(kMessages[1]).size, 40u + 3);
  EXPECT_EQ(encode(kMessages[2]).size, 32u + 5);
  const ServerOrders orders{kGroup, 1, 7, true};
  EXPECT_EQ(decodeOrders(encodeOrders(orders) + "later"), orders);
  EXPECT_EQ(decodeOrders(encodeOrders(orders).substr(1)), std::nullopt);
}

// So no byte goes unchecked, and no value is out of range.
TEST(HostingPackets, ADamagedOneIsRefusedOrIsWhatAClientCouldHaveSent) {
  for (const HostingMessage& message : kMessages) {
    const Packet whole = encode(message);
    for (std::size_t bit = 0; bit < 8 * whole.size; ++bit) {
      Packet damaged = whole;
      damaged.bytes.at(bit / 8) ^= std::byte{1} << bit % 8;
      const auto decoded = decode(damaged.content());
      if (!decoded) continue;
      ASSERT_TRUE(std::ranges::equal(encode(*decoded).content(), damaged.content())) << bit;
      const auto* report = std::get_if<ServerReport>(&*decoded);
      if (report == nullptr) continue;
      const ServerSettings& settings = report->group.settings;
      ASSERT_GE(
          std::min({settings.minCores, settings.maxCores, settings.priority, report->workers}), 0);
      ASSERT_TRUE(settings.priority < kPriorities && settings.mode <= Mode::kAuto) << bit;
    }
  }
}

TEST(HostingPackets, OneThatIsTooShortOrTooLongIsRefused) {
  const Packet note = encodeNote(kGroup, std::string(300, 'x'));
  for (std::size_t size = 0; size <= note.bytes.size(); ++size) {
    EXPECT_EQ(decode(std::span(note.bytes).first(size)).has_value(), size > 40 && size <= 296)
        << size;
  }
}

TEST(ServerLink, NeverWaitsAndSaysThatAnArbiterIsTooOld) {
  int ends[2];
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), 0);
  ServerLink link(support::FileDescriptor{ends[0]}, "/socket");
  support::FileDescriptor arbiter(ends[1]);
  for (int count = 0; count < 2000; ++count) link.send(kReport);
  EXPECT_EQ(link.receive(), std::nullopt);

  // An earlier release has only this decoder, and closes with the other reports unread.
  sendReply(arbiter.get(), MessageType::kRefused,
            decodeMessage(encodeReport(kReport).content()).error);
  arbiter.reset();
  try {
    link.receive();
    FAIL() << "it did not throw";
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(),
                 "the arbiter at /socket is too old for this; upgrade weft-arbiter and restart it");
  }
}

TEST(StatusText, CarriesTheStatesAndSaysHowManyProcessesHadNoRoom) {
  const AppStatus app{.pid = 1,
                      .state = State::kNoCores,
                      .stateReason = std::string(256, 'r'),
                      .group = 2,
                      .unit = "a b.service",
                      .counters = kReport.counters,
                      .waitedNanoseconds = 3,
                      .shortNanoseconds = 4,
                      .settings = kGroup.settings,
                      .isUpToDate = false,
                      .io = IoChoice::kNoResources,
                      .holdsWrites = true,
                      .allocation = "pod-1",
                      .labels = {"shop", "a b", "main"}};
  Status status{.apps = {app, {.pid = 2}},
                .leftToBatchNanoseconds = 5,
                .cores = {{.cpus = {0}}},
                .askerMayHaveCores = false};
  EXPECT_TRUE(decodeStatus(encodeStatus(status)) == status);

  status.apps.assign(400, app);
  const std::string text = encodeStatus(status);
  EXPECT_LE(text.size(), kMaxReplyBytes);
  const Status cut = decodeStatus(text);
  EXPECT_GT(cut.omittedApps, 0u);
  EXPECT_EQ(cut.apps.size() + cut.omittedApps, 400u);
  EXPECT_TRUE(cut.apps.back() == app && cut.cores == status.cores);
}

}  // namespace
}  // namespace weft::arbiter
