#include "service/words.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "support/text.h"

namespace weft::cli {
namespace {

bool isSpace(char letter) { return std::isspace(static_cast<unsigned char>(letter)) != 0; }

// Whether `letter` opens or closes quotes. `open` is the quote that is open, or 0.
bool togglesQuotes(char letter, char& open) {
  if (open != 0 ? letter != open : letter != '"' && letter != '\'') return false;
  open = open != 0 ? '\0' : letter;
  return true;
}

// Removes an escape from the start of `text`, which follows a backslash, and returns its meaning.
char takeEscape(std::string_view& text) {
  constexpr std::string_view kLetters = "abfnrtvs";
  constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v ";
  if (text.size() >= 3) {
    const bool isHex = text[0] == 'x';
    unsigned char byte = 0;
    const char* end = text.data() + 3;
    if (std::from_chars(text.data() + (isHex ? 1 : 0), end, byte, isHex ? 16 : 8).ptr == end) {
      text.remove_prefix(3);
      return static_cast<char>(byte);
    }
  }
  const char letter = text[0];
  text.remove_prefix(1);
  const std::size_t index = kLetters.find(letter);
  return index != std::string_view::npos ? kMeanings[index] : letter;
}

}  // namespace

std::string_view takeWord(std::string_view& text) {
  text = support::trim(text);
  std::size_t end = 0;
  for (char open = 0; end < text.size() && (open != 0 || !isSpace(text[end])); ++end) {
    if (text[end] == '\\' && end + 1 < text.size()) {
      ++end;
    } else {
      togglesQuotes(text[end], open);
    }
  }
  const std::string_view word = text.substr(0, end);
  text = support::trim(text.substr(end));
  return word;
}

std::string unquote(std::string_view word) {
  std::string text;
  for (char open = 0; !word.empty();) {
    const char letter = word[0];
    word.remove_prefix(1);
    if (letter == '\\' && !word.empty()) {
      text += takeEscape(word);
    } else if (!togglesQuotes(letter, open)) {
      text += letter;
    }
  }
  return text;
}

std::vector<std::string> unquoteAll(std::string_view text) {
  std::vector<std::string> words;
  for (text = support::trim(text); !text.empty();) words.push_back(unquote(takeWord(text)));
  return words;
}

std::string quote(std::string_view text) {
  // This escapes backslashes and control characters in the way that systemd reads them.
  std::string escaped = support::printable(text);
  if (!text.empty() && escaped.find_first_of(" \"'\\;") == std::string::npos) return escaped;
  std::string word = "\"";
  for (const char letter : escaped) word.append(letter == '"' ? "\\" : "") += letter;
  return word + '"';
}

std::string quoteWithoutSpecifiers(std::string_view text) { return quote(doubled(text, '%')); }

std::string doubled(std::string_view text, char special) {
  std::string result;
  for (const char letter : text) result.append(letter == special ? 2 : 1, letter);
  return result;
}

}  // namespace weft::cli
