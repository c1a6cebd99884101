#include "memcached/soak_client.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>

#include "bench/vocabulary.h"
#include "support/error.h"
#include "support/text.h"
#include "testbed/loopback.h"

namespace weft::bench {
namespace {

constexpr std::size_t kKeys = 200;
// The first keys hold from 300 to 900 KB.
constexpr std::size_t kLargeKeys = 3;
constexpr int kStepsPerConnection = 100;
constexpr int kPatienceSeconds = 60;

// A key keeps its size, so that the server's own use of memory levels off.
std::size_t sizeOf(std::size_t key) { return key < kLargeKeys ? 300'000 * (key + 1) : 10 * key; }

void expect(bool isRight, const std::string& name, std::string_view reply) {
  if (isRight) return;
  throw std::runtime_error("memcached gave a wrong reply for " + name + ": " +
                           support::printable(reply.substr(0, 60)));
}

}  // namespace

SoakClient::SoakClient(int port, int id) : port_(port), id_(id), versions_(kKeys) {
  for (std::size_t key = 0; key < kKeys; ++key) store(key, "", "STORED");
}

void SoakClient::step() {
  if (random_() % kStepsPerConnection == 0) socket_.reset();
  const std::size_t key = random_() % kKeys;
  const auto percent = random_() % 100;
  if (percent < 60) {
    fetch(key);
  } else if (percent < 85) {
    store(key, "", "STORED");
  } else {
    const auto token = fetch(key);
    store(key, token, "STORED");
    store(key, token, "EXISTS");
    ++counts_.swaps;
  }
}

void SoakClient::checkAll() {
  for (std::size_t key = 0; key < kKeys; ++key) fetch(key);
}

std::string SoakClient::nameOf(std::size_t key) const {
  return "soak:" + std::to_string(id_) + ":" + std::to_string(key);
}

std::string SoakClient::valueOf(std::size_t key, std::uint64_t version) const {
  std::string value = std::to_string(version) + "@" + nameOf(key) + ";";
  while (value.size() < sizeOf(key)) value += value;
  value.resize(sizeOf(key));
  return value;
}

void SoakClient::store(std::size_t key, const std::string& token, const std::string& rightReply) {
  const auto header = nameOf(key) + " 0 0 " + std::to_string(sizeOf(key));
  send((token.empty() ? "set " + header : "cas " + header + " " + token) + "\r\n" +
       valueOf(key, versions_[key] + 1) + "\r\n");
  const auto reply = takeLine();
  expect(reply == rightReply, nameOf(key), reply);
  if (reply == "STORED") ++versions_[key];
  if (key < kLargeKeys) ++counts_.largeValues;
}

std::string SoakClient::fetch(std::size_t key) {
  send("gets " + nameOf(key) + "\r\n");
  const auto header = "VALUE " + nameOf(key) + " 0 " + std::to_string(sizeOf(key)) + " ";
  const auto line = takeLine();
  expect(line.starts_with(header), nameOf(key), line);
  const auto right = valueOf(key, versions_[key]) + "\r\nEND\r\n";
  const auto rest = take(right.size());
  expect(rest == right, nameOf(key) + " at version " + std::to_string(versions_[key]), rest);
  if (key < kLargeKeys) ++counts_.largeValues;
  return line.substr(header.size());
}

void SoakClient::send(const std::string& request) {
  expect(input_.empty(), "no request", input_);
  if (!socket_) {
    socket_ = connectToLoopback(port_);
    const timeval timeout{.tv_sec = kPatienceSeconds};
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
      ::setsockopt(socket_.get(), SOL_SOCKET, option, &timeout, sizeof timeout);
    }
    ++counts_.connections;
  }
  for (std::string_view rest = request; !rest.empty();) {
    const auto sent =
        TEMP_FAILURE_RETRY(::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent < 0) support::throwErrno("cannot write to memcached");
    rest.remove_prefix(sent);
  }
  ++counts_.requests;
}

void SoakClient::receiveMore() {
  char buffer[65536];
  const auto length = TEMP_FAILURE_RETRY(::recv(socket_.get(), buffer, sizeof buffer, 0));
  if (length < 0) support::throwErrno("memcached did not answer");
  if (length == 0) throw std::runtime_error("memcached closed a connection");
  input_.append(buffer, length);
}

std::string SoakClient::take(std::size_t bytes) {
  while (input_.size() < bytes) receiveMore();
  auto taken = input_.substr(0, bytes);
  input_.erase(0, bytes);
  return taken;
}

std::string SoakClient::takeLine() {
  while (input_.find("\r\n") == std::string::npos) receiveMore();
  auto line = take(input_.find("\r\n"));
  take(2);
  return line;
}

}  // namespace weft::bench
