#include "resp.h"

#include <algorithm>
#include <charconv>
#include <optional>

namespace store {
namespace {

constexpr std::string_view kEnd = "\r\n";
constexpr const char* kTooLarge = "a request may have at most 1024 words and 262144 bytes";

struct Syntax {
  std::string_view name;
  Command command;
  std::size_t leastWords;
  std::size_t mostWords;
  std::string_view usage;
};

constexpr Syntax kSyntax[] = {{"GET", Command::kGet, 2, 2, "GET key"},
                              {"SET", Command::kSet, 3, 3, "SET key value"},
                              {"DEL", Command::kDel, 2, kMostWords, "DEL key..."},
                              {"PING", Command::kPing, 1, 2, "PING [message]"},
                              {"INFO", Command::kInfo, 1, 1, "INFO"},
                              {"REPLICATE", Command::kReplicate, 1, 1, "REPLICATE"}};

void identify(Request& request) {
  const auto& words = request.words;
  const auto upper = [](char letter) { return letter & ~0x20; };
  for (const Syntax& syntax : kSyntax) {
    if (words.empty() || !std::ranges::equal(words[0], syntax.name, {}, upper)) continue;
    if (words.size() < syntax.leastWords || words.size() > syntax.mostWords) {
      request.reply = errorReply("ERR wrong number of arguments; use " + std::string(syntax.usage));
      return;
    }
    request.command = syntax.command;
    if (syntax.command == Command::kPing) {
      request.reply = words.size() == 1 ? std::string(kPong) : stringReply(words[1]);
    }
    return;
  }
  // A blank line gets no reply.
  if (!words.empty()) request.reply = errorReply("ERR unknown command; use GET, SET, DEL or PING");
}

// Takes a line such as "$12". Nothing if it is incomplete.
std::optional<std::size_t> takeCount(std::string_view& input, char mark, std::size_t most) {
  constexpr std::size_t kLongestLine = 24;
  if (input.empty()) return {};
  const std::size_t length = input.substr(0, kLongestLine).find(kEnd);
  if (input[0] == mark && length == input.npos && input.size() < kLongestLine) return {};
  if (input[0] == mark && length != input.npos) {
    std::size_t count = 0;
    const auto [end, error] = std::from_chars(&input[1], &input[length], count);
    if (error == std::errc() && end == &input[length]) {
      if (count > most) throw ProtocolError(kTooLarge);
      input.remove_prefix(length + kEnd.size());
      return count;
    }
  }
  throw ProtocolError(std::string("expected a line of '") + mark + "' and a number");
}

bool takeArray(std::string_view& input, std::vector<std::string>& words) {
  const auto count = takeCount(input, '*', kMostWords);
  if (!count) return false;
  words.reserve(*count);
  for (std::size_t room = kMostRequestBytes; words.size() < *count;) {
    const auto size = takeCount(input, '$', room);
    if (!size || input.size() < *size + kEnd.size()) return false;
    if (input.substr(*size, kEnd.size()) != kEnd) {
      throw ProtocolError("a string is longer than its stated size");
    }
    words.emplace_back(input.substr(0, *size));
    input.remove_prefix(*size + kEnd.size());
    room -= *size;
  }
  return true;
}

bool takeInline(std::string_view& input, std::vector<std::string>& words) {
  constexpr std::string_view kBlanks = " \t\r";
  const std::string_view line = input.substr(0, input.find('\n'));
  if (line.size() > kMostRequestBytes) throw ProtocolError(kTooLarge);
  if (line.size() == input.size()) return false;
  if (line.find_first_of("\"'") != line.npos) {
    throw ProtocolError("an inline command cannot have quotes; send an array");
  }
  // Otherwise any web page could post commands to a store on the browser's machine.
  if (line.ends_with(" HTTP/1.1\r")) throw ProtocolError("this is no HTTP server");
  for (std::size_t start = line.find_first_not_of(kBlanks); start != line.npos;) {
    if (words.size() == kMostWords) throw ProtocolError(kTooLarge);
    const std::size_t end = line.find_first_of(kBlanks, start);
    words.emplace_back(line.substr(start, end - start));
    start = line.find_first_not_of(kBlanks, end);
  }
  input.remove_prefix(line.size() + 1);
  return true;
}

void appendCount(std::string& output, char mark, std::size_t count) {
  output += mark;
  output.append(std::to_string(count)).append(kEnd);
}

void appendString(std::string& output, std::string_view text) {
  appendCount(output, '$', text.size());
  output.append(text).append(kEnd);
}

}  // namespace

bool parseRequest(std::string_view& input, Request& request) {
  if (input.empty()) return false;
  request = {};
  std::string_view rest = input;
  if (!(rest[0] == '*' ? takeArray : takeInline)(rest, request.words)) return false;
  input = rest;
  identify(request);
  return true;
}

void appendRequest(std::string& output, const Request& request) {
  appendCount(output, '*', request.words.size());
  for (const std::string& word : request.words) appendString(output, word);
}

std::string stringReply(std::string_view text) {
  std::string reply;
  reply.reserve(text.size() + 16);
  appendString(reply, text);
  return reply;
}

std::string integerReply(std::size_t number) {
  std::string reply;
  appendCount(reply, ':', number);
  return reply;
}

std::string errorReply(std::string_view message) {
  return std::string("-").append(message).append(kEnd);
}

}  // namespace store
