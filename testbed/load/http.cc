#include "load/http.h"

#include <algorithm>
#include <cctype>
#include <cstdint>

#include "support/text.h"

namespace weft::testbed::http {
namespace {

constexpr std::string_view kLineEnd = "\r\n";
constexpr std::string_view kHeaderEnd = "\r\n\r\n";

std::string_view firstLine(std::string_view text) { return text.substr(0, text.find(kLineEnd)); }

std::string_view bodyOf(std::string_view reply) {
  return reply.substr(reply.find(kHeaderEnd) + kHeaderEnd.size());
}

std::size_t contentLength(std::string_view header) {
  constexpr std::string_view kField = "\ncontent-length:";
  const auto field = std::ranges::search(header, kField, {},
                                         [](unsigned char letter) { return std::tolower(letter); });
  const auto value = firstLine({field.end(), header.end()});
  return support::parseNumber<std::uint32_t>(support::trim(value)).value_or(0);
}

}  // namespace

void appendGet(std::string_view path, std::string& text) {
  text.append("GET ").append(path).append(" HTTP/1.1\r\nHost: localhost").append(kHeaderEnd);
}

void appendReply(std::string_view body, std::string& text) {
  text.append("HTTP/1.1 200 OK").append(kHeaderEnd).append(body);
}

std::size_t replyLength(std::string_view input) {
  const auto end = input.find(kHeaderEnd);
  if (end == std::string_view::npos) return 0;
  const std::size_t length = end + kHeaderEnd.size() + contentLength(input.substr(0, end));
  return length <= input.size() ? length : 0;
}

bool isSameReply(std::string_view first, std::string_view second) {
  return firstLine(first) == firstLine(second) && bodyOf(first) == bodyOf(second);
}

}  // namespace weft::testbed::http
