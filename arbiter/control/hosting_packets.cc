#include "control/hosting_packets.h"

#include <sys/socket.h>

#include <cstring>
#include <type_traits>

#include "protocol/messages.h"

namespace weft::arbiter {
namespace {

struct SettingsFields {
  std::int32_t minCores = 0;
  std::int32_t maxCores = 0;
  std::int32_t priority = 0;
  std::uint32_t mode = 0;
  std::uint32_t isOn = 0;
};

struct GroupFields {
  std::uint64_t id = 0;
  std::uint32_t revision = 0;
  SettingsFields settings;
};

struct ReportFields {
  Header header{.type = MessageType::kReport};
  GroupFields group;
  std::int32_t workers = 0;
  std::uint32_t holdsWrites = 0;
  ServerCounters counters;
};
static_assert(sizeof(ReportFields) + kMaxTextBytes == kMaxHostingPacketBytes);

struct NoteFields {
  Header header{.type = MessageType::kNote};
  GroupFields group;
};
static_assert(sizeof(NoteFields) == 40);

struct ChangeFields {
  Header header{.type = MessageType::kChange};
  // A bit for each of the settings, in their order. One whose bit is clear is zero.
  std::uint32_t given = 0;
  SettingsFields settings;
};
static_assert(sizeof(ChangeFields) == 32);

struct OrdersFields {
  GroupFields group;
  std::int32_t minCores = 0;
  std::int32_t allowedCores = 0;
  std::uint32_t isRegistered = 0;
  std::uint32_t zero = 0;
};
static_assert(sizeof(OrdersFields) == 48);

constexpr const char* kBadSetting = "a setting is out of range";
constexpr const char* kUnusedField = "the message sets a field that its type does not use";

SettingsFields fieldsOf(const ServerSettings& settings) {
  return {settings.minCores, settings.maxCores, settings.priority,
          static_cast<std::uint32_t>(settings.mode), settings.isOn ? 1U : 0U};
}

GroupFields fieldsOf(const ServerGroup& group) {
  return {group.id, group.revision, fieldsOf(group.settings)};
}

ChangeFields fieldsOf(const SettingsChange& change) {
  return {.given = (change.minCores ? 1U : 0) | (change.maxCores ? 2U : 0) |
                   (change.priority ? 4U : 0) | (change.mode ? 8U : 0) | (change.isOn ? 16U : 0),
          .settings = fieldsOf(ServerSettings{
              change.minCores.value_or(0), change.maxCores.value_or(0), change.priority.value_or(0),
              change.mode.value_or(Mode{}), change.isOn.value_or(false)})};
}

bool isInRange(const SettingsFields& fields) {
  return fields.minCores >= 0 && fields.maxCores >= 0 && fields.priority >= 0 &&
         fields.priority < kPriorities && fields.mode < kModeNames.size() && fields.isOn <= 1;
}

ServerSettings valueOf(const SettingsFields& fields) {
  return {fields.minCores, fields.maxCores, fields.priority, static_cast<Mode>(fields.mode),
          fields.isOn == 1};
}

ServerGroup valueOf(const GroupFields& fields) {
  return {fields.id, valueOf(fields.settings), fields.revision};
}

template <typename Fields>
Packet pack(const Fields& fields, std::string_view text) {
  static_assert(std::has_unique_object_representations_v<Fields>, "padding would be sent");
  Packet packet;
  std::memcpy(packet.bytes.data(), &fields, sizeof fields);
  packet.size = sizeof fields +
                text.copy(reinterpret_cast<char*>(&packet.bytes[sizeof fields]), kMaxTextBytes);
  return packet;
}

// Each of these three returns why the fields are not acceptable, or null.

const char* interpret(const ReportFields& fields, std::string text, HostingMessage& message) {
  if (!isInRange(fields.group.settings)) return kBadSetting;
  if (fields.workers < 0) return "the number of workers is out of range";
  if (fields.holdsWrites > 1) return kBadSetting;
  message = ServerReport{.group = valueOf(fields.group),
                         .whyUnhosted = std::move(text),
                         .workers = fields.workers,
                         .counters = fields.counters,
                         .holdsWrites = fields.holdsWrites == 1};
  return nullptr;
}

const char* interpret(const NoteFields& fields, std::string text, HostingMessage& message) {
  if (!isInRange(fields.group.settings)) return kBadSetting;
  if (text.empty()) return "the note gives no reason";
  message = ServerNote{valueOf(fields.group), std::move(text)};
  return nullptr;
}

const char* interpret(const ChangeFields& fields, std::string text, HostingMessage& message) {
  if (!isInRange(fields.settings)) return kBadSetting;
  if (text.empty()) return "the change names no application";
  const ServerSettings values = valueOf(fields.settings);
  const auto ifGiven = [&](std::uint32_t bit, auto value) {
    return (fields.given & bit) != 0 ? std::optional(value) : std::nullopt;
  };
  SettingsChange change{std::move(text),
                        ifGiven(1, values.minCores),
                        ifGiven(2, values.maxCores),
                        ifGiven(4, values.priority),
                        ifGiven(8, values.mode),
                        ifGiven(16, values.isOn)};
  const ChangeFields expected = fieldsOf(change);
  if (std::memcmp(&expected, &fields, sizeof fields) != 0) return kUnusedField;
  message = std::move(change);
  return nullptr;
}

template <typename Fields>
const char* unpack(std::span<const std::byte> packet, HostingMessage& message) {
  Fields fields;
  if (packet.size() < sizeof fields) return "the message is too short";
  const auto text = packet.subspan(sizeof fields);
  if (text.size() > kMaxTextBytes) return "the message is too long";
  std::memcpy(&fields, packet.data(), sizeof fields);
  return interpret(fields, {reinterpret_cast<const char*>(text.data()), text.size()}, message);
}

Header headerOf(std::span<const std::byte> packet) {
  Header header;
  std::memcpy(&header, packet.data(), sizeof header);
  return header;
}

}  // namespace

Packet encodeReport(const ServerReport& report) noexcept {
  return pack(ReportFields{.group = fieldsOf(report.group),
                           .workers = report.workers,
                           .holdsWrites = report.holdsWrites,
                           .counters = report.counters},
              report.whyUnhosted);
}

Packet encodeNote(const ServerGroup& group, std::string_view reason) noexcept {
  return pack(NoteFields{.group = fieldsOf(group)}, reason);
}

Packet encodeChange(const SettingsChange& change) noexcept {
  return pack(fieldsOf(change), change.app);
}

void sendPacket(int connection, const Packet& packet) noexcept {
  ::send(connection, packet.bytes.data(), packet.size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool isHostingPacket(std::span<const std::byte> packet) {
  if (packet.size() < sizeof(Header)) return false;
  const Header header = headerOf(packet);
  return header.magic == kMagic && header.version == kProtocolVersion &&
         header.type >= MessageType::kReport && header.type <= MessageType::kChange;
}

std::optional<HostingMessage> decodeHostingPacket(std::span<const std::byte> packet,
                                                  const char*& error) {
  HostingMessage message;
  const MessageType type = headerOf(packet).type;
  error = type == MessageType::kReport ? unpack<ReportFields>(packet, message)
          : type == MessageType::kNote ? unpack<NoteFields>(packet, message)
                                       : unpack<ChangeFields>(packet, message);
  if (error != nullptr) return std::nullopt;
  return message;
}

std::string encodeOrders(const ServerOrders& orders) {
  const OrdersFields fields{fieldsOf(orders.group), orders.minCores, orders.allowedCores,
                            orders.isRegistered ? 1U : 0U};
  return {reinterpret_cast<const char*>(&fields), sizeof fields};
}

std::optional<ServerOrders> decodeOrders(std::string_view body) {
  OrdersFields fields;
  if (body.size() < sizeof fields) return std::nullopt;
  std::memcpy(&fields, body.data(), sizeof fields);
  if (!isInRange(fields.group.settings) || fields.minCores < 0 || fields.allowedCores < 0) {
    return std::nullopt;
  }
  return ServerOrders{valueOf(fields.group), fields.minCores, fields.allowedCores,
                      fields.isRegistered != 0};
}

}  // namespace weft::arbiter
