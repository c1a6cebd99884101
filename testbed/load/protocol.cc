#include "load/protocol.h"

#include <algorithm>

#include "load/http.h"
#include "support/text.h"

namespace weft::testbed {
namespace {

constexpr std::string_view kLineEnd = "\r\n";
constexpr std::string_view kEnd = "END\r\n";

std::size_t keyLength(const KeyOperation& operation) {
  return std::max<std::size_t>(operation.size.keyBytes, 4 + std::to_string(operation.key).size());
}

void appendKey(const KeyOperation& operation, std::string& text) {
  const auto end = text.size() + keyLength(operation);
  text.append("key:").append(std::to_string(operation.key)).resize(end, '-');
}

void appendValue(const KeyOperation& operation, std::string& text) {
  const auto start = text.size();
  const auto end = start + operation.size.valueBytes;
  text.append(std::to_string(operation.version)).append("@");
  text.append(std::to_string(operation.key)).append(";");
  while (text.size() < end) text.append(text, start, end - text.size());
  text.resize(end);
}

void appendSizeAndValue(const KeyOperation& operation, std::string& text) {
  text.append(std::to_string(operation.size.valueBytes)).append(kLineEnd);
  appendValue(operation, text);
  text += kLineEnd;
}

void appendMetaGet(const KeyOperation& operation, std::string& text) {
  appendKey(operation, text += "mg ");
  text.append(" v").append(kLineEnd);
}

void appendGatewayReply(const KeyOperation& operation, std::string& text) {
  appendKey(operation, text += "VALUE ");
  text.append(" ").append(std::to_string(operation.version)).append(" ");
  text.append(std::to_string(kGatewayParts * operation.size.valueBytes)).append(kLineEnd);
  for (std::uint32_t part = 0; part < kGatewayParts; ++part) {
    appendGatewayPart(operation, part, text);
  }
  text.append(kLineEnd).append(kEnd);
}

std::string pathOf(const KeyOperation& operation) {
  std::string path = "/";
  appendValue(operation, path);
  return path;
}

}  // namespace

std::string keyOf(const KeyOperation& operation) {
  std::string key;
  appendKey(operation, key);
  return key;
}

void appendGatewayPart(KeyOperation operation, std::uint32_t part, std::string& text) {
  operation.version = part;
  appendValue(operation, text);
}

void appendRequest(Protocol protocol, const KeyOperation& operation, std::string& text) {
  if (protocol == Protocol::kHttp) return http::appendGet(pathOf(operation), text);
  if (protocol == Protocol::kMemcachedMeta && !operation.isSet)
    return appendMetaGet(operation, text);
  const bool redis = protocol == Protocol::kRedis;
  if (redis) {
    text += operation.isSet ? "*3\r\n$3\r\nSET\r\n$" : "*2\r\n$3\r\nGET\r\n$";
    text.append(std::to_string(keyLength(operation))).append(kLineEnd);
  } else {
    text += operation.isSet ? "set " : "get ";
  }
  appendKey(operation, text);
  if (operation.isSet) {
    text += redis ? "\r\n$" : " 0 0 ";
    appendSizeAndValue(operation, text);
  } else {
    text += kLineEnd;
  }
}

void appendRightReply(Protocol protocol, const KeyOperation& operation, std::string& text) {
  if (protocol == Protocol::kHttp) return http::appendReply(pathOf(operation), text);
  if (protocol == Protocol::kGateway) return appendGatewayReply(operation, text);
  const bool redis = protocol == Protocol::kRedis;
  const bool meta = protocol == Protocol::kMemcachedMeta;
  if (operation.isSet) {
    text += redis ? "+OK\r\n" : "STORED\r\n";
  } else if (operation.version == 0) {
    text += redis ? "$-1\r\n" : meta ? "EN\r\n" : kEnd;
  } else if (redis || meta) {
    text += redis ? "$" : "VA ";
    appendSizeAndValue(operation, text);
  } else {
    text += "VALUE ";
    appendKey(operation, text);
    text += " 0 ";
    appendSizeAndValue(operation, text);
    text += kEnd;
  }
}

std::size_t replyLength(Protocol protocol, std::string_view input) {
  if (protocol == Protocol::kHttp) return http::replyLength(input);
  const auto lineEnd = input.find(kLineEnd);
  if (lineEnd == std::string_view::npos) return 0;
  const auto line = input.substr(0, lineEnd);
  std::size_t length = lineEnd + kLineEnd.size();
  const bool redis = protocol == Protocol::kRedis;
  const bool meta = protocol == Protocol::kMemcachedMeta;
  if (line.starts_with(redis ? "$" : meta ? "VA " : "VALUE ")) {
    const auto size = line.substr(redis ? 1 : line.rfind(' ') + 1);
    if (const auto bytes = support::parseNumber<std::uint32_t>(size)) {
      length += *bytes + kLineEnd.size() + (redis || meta ? 0 : kEnd.size());
    }
  }
  return length <= input.size() ? length : 0;
}

bool isSameReply(Protocol protocol, std::string_view reply, std::string_view right) {
  return protocol == Protocol::kHttp ? http::isSameReply(reply, right) : reply == right;
}

}  // namespace weft::testbed
