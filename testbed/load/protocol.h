// Gets and sets in memcached's text protocol, in Redis's and in HTTP, and the one right reply to
// each.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "testbed/workload.h"

namespace weft::testbed {

struct KeyOperation {
  bool isSet = false;
  std::uint32_t key = 0;
  // How many sets of this key have been sent, this one included. Key and version determine the
  // value, so that a stale value, or that of another key, is told from the right one. For a gateway
  // it counts the gets.
  std::uint32_t version = 0;
  ItemSize size;
};

std::string keyOf(const KeyOperation& operation);

// A gateway's reply is made of so many values, each of the operation's size.
inline constexpr std::uint32_t kGatewayParts = 3;
void appendGatewayPart(KeyOperation operation, std::uint32_t part, std::string& text);

void appendRequest(Protocol protocol, const KeyOperation& operation, std::string& text);
void appendRightReply(Protocol protocol, const KeyOperation& operation, std::string& text);

// The length of the reply, right or wrong, at the start of `input`; 0 if it is incomplete.
std::size_t replyLength(Protocol protocol, std::string_view input);

// Whether a whole reply says the same as the one from appendRightReply().
bool isSameReply(Protocol protocol, std::string_view reply, std::string_view right);

}  // namespace weft::testbed
