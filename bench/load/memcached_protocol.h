// Requests in memcached's text protocol, and the one right reply to each.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace weft::bench {

struct Request {
  bool isSet = false;
  std::uint32_t key = 0;
  // How many sets of this key have been sent, this one included. Key and version determine the
  // value, so that a stale value, or that of another key, is told from the right one.
  std::uint32_t version = 0;
  std::uint32_t valueBytes = 0;
};

void appendRequest(const Request& request, std::string& text);
void appendRightReply(const Request& request, std::string& text);

// The length of the reply, right or wrong, at the start of `input`; 0 if it is incomplete.
std::size_t replyLength(std::string_view input);

}  // namespace weft::bench
