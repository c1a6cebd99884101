#include "load/memcached_protocol.h"

#include "support/text.h"

namespace weft::bench {
namespace {

constexpr std::string_view kLineEnd = "\r\n";
constexpr std::string_view kEnd = "END\r\n";

void appendKey(const Request& request, std::string& text) {
  text.append("key:").append(std::to_string(request.key));
}

void appendSizeAndValue(const Request& request, std::string& text) {
  text.append(std::to_string(request.valueBytes)).append(kLineEnd);
  const auto pattern = std::to_string(request.version) + '@' + std::to_string(request.key) + ';';
  const auto end = text.size() + request.valueBytes;
  while (text.size() < end) text += pattern;
  text.resize(end);
  text += kLineEnd;
}

}  // namespace

void appendRequest(const Request& request, std::string& text) {
  text += request.isSet ? "set " : "get ";
  appendKey(request, text);
  if (request.isSet) {
    text += " 0 0 ";
    appendSizeAndValue(request, text);
  } else {
    text += kLineEnd;
  }
}

void appendRightReply(const Request& request, std::string& text) {
  if (request.isSet) {
    text += "STORED\r\n";
    return;
  }
  if (request.version > 0) {
    text += "VALUE ";
    appendKey(request, text);
    text += " 0 ";
    appendSizeAndValue(request, text);
  }
  text += kEnd;
}

std::size_t replyLength(std::string_view input) {
  const auto lineEnd = input.find(kLineEnd);
  if (lineEnd == std::string_view::npos) return 0;
  const auto line = input.substr(0, lineEnd);
  std::size_t length = lineEnd + kLineEnd.size();
  if (line.starts_with("VALUE ")) {
    const auto bytes = support::parseNumber<std::uint32_t>(line.substr(line.rfind(' ') + 1));
    if (bytes) length += *bytes + kLineEnd.size() + kEnd.size();
  }
  return length <= input.size() ? length : 0;
}

}  // namespace weft::bench
