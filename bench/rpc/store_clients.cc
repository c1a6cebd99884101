#include "store_clients.h"

#include <sys/socket.h>

#include <array>
#include <cstring>
#include <ctime>
#include <span>
#include <stdexcept>

#include "replicated_store/resp.h"
#include "support/error.h"
#include "testbed/loopback.h"
#include "testbed/zipf.h"

namespace weft::bench {
namespace {

constexpr auto kPatience = std::chrono::seconds(30);
constexpr std::string_view kValueHead = "$100\r\n";
constexpr std::size_t kValueReplyBytes = kValueHead.size() + kStoreValueBytes + 2;
static_assert(kStoreValueBytes == 100 && kStoreKeyBytes == 16, "the requests spell these out");

// Its first word is the version, and the others follow from that and the record.
using Value = std::array<std::uint32_t, kStoreValueBytes / 4>;

Value valueOf(std::uint32_t record, std::uint32_t version) {
  Value value{version};
  for (std::uint32_t word = 1; word < value.size(); ++word) {
    value[word] = (version * 0x9e3779b1U + record + 1) * word;
  }
  return value;
}

void appendKey(std::string& request, std::uint32_t record) {
  request += "$16\r\nuser000000000000\r\n";
  for (auto digit = request.rbegin() + 2; record != 0; record /= 10) {
    *digit++ = static_cast<char>('0' + record % 10);
  }
}

void appendGet(std::string& request, std::uint32_t record) {
  appendKey(request += "*2\r\n$3\r\nGET\r\n", record);
}

void appendSet(std::string& request, std::uint32_t record, std::uint32_t version) {
  appendKey(request += "*3\r\n$3\r\nSET\r\n", record);
  const Value value = valueOf(record, version);
  request.append(kValueHead).append(reinterpret_cast<const char*>(&value), sizeof value);
  request += "\r\n";
}

bool isValueOf(std::uint32_t record, std::string_view reply) {
  if (reply.size() != kValueReplyBytes) return false;
  Value value;
  std::memcpy(&value, &reply[kValueHead.size()], sizeof value);
  return reply.starts_with(kValueHead) && reply.ends_with("\r\n") &&
         value == valueOf(record, value[0]);
}

support::FileDescriptor connectTo(int port) {
  auto socket = connectToLoopback(port);
  const timeval patience{.tv_sec = kPatience.count()};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  // Closing then resets, so that no port stays in TIME_WAIT.
  const linger abort{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &abort, sizeof abort);
  return socket;
}

void sendAll(const support::FileDescriptor& socket, std::string_view bytes) {
  if (::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) != std::ssize(bytes)) {
    support::throwErrno("cannot send to the store");
  }
}

// Fills `buffer`, unless `flags` is 0 or the store fails.
std::string_view receiveInto(const support::FileDescriptor& socket, std::span<char> buffer,
                             int flags = MSG_WAITALL) {
  const ssize_t count = ::recv(socket.get(), buffer.data(), buffer.size(), flags);
  return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
}

void require(bool isRight) {
  if (!isRight) throw std::runtime_error("the store's reply was an error, missing or wrong");
}

Seconds threadCpuTime() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

void fillStore(int port) {
  constexpr std::uint32_t kAtOnce = 1000;
  static_assert(kStoreRecords % kAtOnce == 0);
  const auto socket = connectTo(port);
  for (std::uint32_t record = 0; record < kStoreRecords;) {
    std::string requests;
    std::string expected;
    for (std::uint32_t count = 0; count < kAtOnce; ++count) {
      appendSet(requests, record++, 0);
      expected += store::kOk;
    }
    sendAll(socket, requests);
    std::string replies(expected.size(), '\0');
    require(receiveInto(socket, replies) == expected);
  }
}

std::string readPopularRecords(int port) {
  constexpr std::uint32_t kPopular = 500;
  const auto socket = connectTo(port);
  std::string requests;
  for (std::uint32_t record = 0; record < kPopular; ++record) appendGet(requests, record);
  sendAll(socket, requests);
  std::string replies(kPopular * kValueReplyBytes, '\0');
  require(receiveInto(socket, replies).size() == replies.size());
  return replies;
}

double readStoreCounter(int port, const std::string& name) {
  const auto socket = connectTo(port);
  sendAll(socket, "INFO\r\n");
  std::array<char, 1024> buffer;
  const std::string reply(receiveInto(socket, buffer, 0));
  const std::size_t place = reply.find(name + ":");
  require(place != reply.npos);
  return std::stod(reply.substr(place + name.size() + 1));
}

StoreClients::StoreClients(int port, int count, double writeShare)
    : io_({.patience = kPatience}), clients_(count), operations_(1 << 16) {
  static const Zipf zipf(kStoreRecords, kStoreSkew);
  std::mt19937 random(std::random_device{}());
  std::bernoulli_distribution writes(writeShare);
  for (Operation& operation : operations_) operation = {zipf(random), writes(random)};
  sent_ = random();

  for (int client = 0; client < count; ++client) io_.add(connectTo(port));
}

void StoreClients::send(std::uint32_t index, Clock::time_point now) {
  Client& client = clients_[index];
  client.operation = operations_[++sent_ % operations_.size()];
  client.sentAt = now;
  request_.clear();
  if (client.operation.isWrite) {
    appendSet(request_, client.operation.record, sent_);
  } else {
    appendGet(request_, client.operation.record);
  }
  io_.send(index, request_);
}

StoreClients::Tally StoreClients::run(Clock::time_point begin, Clock::time_point end) {
  Tally tally;
  tally.latenciesUs.reserve(static_cast<std::size_t>(Seconds(end - begin).count() * 400'000));
  auto now = Clock::now();
  for (std::uint32_t index = 0; index < clients_.size(); ++index) send(index, now = Clock::now());

  // The CPU clock is read only as a stretch of work starts or ends.
  bool working = false;
  const auto setWorking = [&](bool value) {
    if (std::exchange(working, value) != value) tally.work += (value ? -1 : 1) * threadCpuTime();
  };
  for (std::size_t outstanding = clients_.size(); outstanding != 0;) {
    // It polls, so that no server pays for waking it, but gives way to the backups.
    const bool found = io_.poll();
    setWorking(found && now >= begin && now < end);
    if (!found) continue;
    const auto arrivals = io_.receive();
    now = Clock::now();
    // The stores send each reply in one piece, and loopback delivers it so.
    for (const auto& [index, reply] : arrivals) {
      const Client& client = clients_[index];
      require(client.operation.isWrite ? reply == store::kOk
                                       : isValueOf(client.operation.record, reply));
      ++tally.allReplies;
      if (now >= begin) tally.latenciesUs.push_back(Seconds(now - client.sentAt).count() * 1e6);
      // Even if the store stalls for the whole window, the result is a low rate and not zero.
      if (now < end || tally.replies == 0) {
        tally.replies += now >= begin ? 1 : 0;
        send(index, now);
      } else {
        --outstanding;
      }
    }
  }
  setWorking(false);
  return tally;
}

}  // namespace weft::bench
